// Runs under callgrind, and counts this thread's instructions for batches of launches through
// libhsad.so. Each call leaves one part in the profile, labelled as `hsa-dispatch bench` does.
#include <dlfcn.h>
#include <hsad.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#define REQUIRE(claim) \
  if (!(claim)) fprintf(stderr, "failed: %s\n%s\n", #claim, hsad_last_error()), _Exit(1)
#define OK(call) REQUIRE((call) == 0)
#define FUNCTION(library, result, name, ...)                     \
  result (*name)(__VA_ARGS__) = dlsym(library, #name); \
  REQUIRE(name)

// Enough batches to take the ring round, first to warm it up and then to count.
enum { BATCH = 256, BATCHES = 17, ITEMS = 64 };

// `hold` and `settle` stall and release the stream, around a batch of `launch`.
#define MEASURE(path, hold, launch, settle)                    \
  for (int round = 0; round < 2 * BATCHES; round++) {          \
    if (round == BATCHES) CALLGRIND_START_INSTRUMENTATION;     \
    batch++;                                                   \
    OK(hold);                                                  \
    CALLGRIND_TOGGLE_COLLECT;                                  \
    for (int i = 0; i < BATCH; i++) OK(launch);                \
    CALLGRIND_TOGGLE_COLLECT;                                  \
    __atomic_store_n(released, batch, __ATOMIC_RELEASE);       \
    settle;                                                    \
  }                                                            \
  end_part(path)

static const uint64_t LAUNCHES_PER_PATH = 2 * BATCHES * BATCH;
static uint32_t batch, step = 1;

static void end_part(const char *path) {
  static int parts;
  char label[64];
  snprintf(label, sizeof label, "0 %d %d %s", parts++, BATCHES * BATCH, path);
  CALLGRIND_DUMP_STATS_AT(label);
  CALLGRIND_STOP_INSTRUMENTATION;
}

static void count(const char *file, void *runtime) {
  FUNCTION(runtime, uint64_t, hsa_queue_load_read_index_scacquire, void *);
  FUNCTION(runtime, uint64_t, hsa_queue_load_write_index_scacquire, void *);
  const hsad_gpu *gpu;
  hsad_module *module;
  hsad_kernel *tally, *hold;
  hsad_stream *stream;
  hsad_prepared *prepared;
  void *total, *input, *flag, *queue;
  uint64_t counted = 0;
  OK(hsad_gpu_get(0, &gpu));
  OK(hsad_module_load(gpu, file, &module));
  OK(hsad_module_kernel(module, "tally", &tally));
  OK(hsad_module_kernel(module, "hold", &hold));
  OK(hsad_stream_create(gpu, NULL, &stream));
  OK(hsad_stream_hsa_queue(stream, &queue));
  OK(hsad_alloc(gpu, sizeof counted, &total));
  OK(hsad_alloc(gpu, sizeof step, &input));
  OK(hsad_alloc_host(gpu, sizeof batch, &flag));
  OK(hsad_upload(stream, total, &counted, sizeof counted));

  uint32_t *released = flag;
  void *args[] = {&total, &input, &step}, *hold_args[] = {&flag, &batch};
  hsad_grid grid = {.struct_size = sizeof grid, .dimensions = 1, .groups = {1}, .group_size = {ITEMS}};
  OK(hsad_prepare(stream, tally, &grid, args, 3, &prepared));
#define HOLD hsad_launch(stream, hold, &grid, hold_args, 2, NULL)
// Synchronizing would reclaim what the counted launches should have to.
#define SETTLE \
  while (hsa_queue_load_read_index_scacquire(queue) < hsa_queue_load_write_index_scacquire(queue)) usleep(1000)
  MEASURE("hsad_submit", HOLD, hsad_submit(stream, prepared, NULL), SETTLE);
  MEASURE("hsad_launch", HOLD, hsad_launch(stream, tally, &grid, args, 3, NULL), SETTLE);
  OK(hsad_download(stream, &counted, total, sizeof counted));
  REQUIRE(counted == 2 * LAUNCHES_PER_PATH);
  OK(hsad_stream_destroy(stream));
}

int main(int argc, char **argv) {
  const char *runtime;
  REQUIRE(argc == 2);
  OK(hsad_runtime_path(&runtime));
  count(argv[1], dlopen(runtime, RTLD_NOW));
  return 0;
}
