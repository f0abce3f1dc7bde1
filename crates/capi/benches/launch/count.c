// Runs under callgrind, and counts this thread's instructions for batches of launches through
// libhsad.so and through HIP. Each path leaves one part in the profile: "PATH LAUNCHES".
#include <dlfcn.h>
#include <hsad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
  char label[64];
  snprintf(label, sizeof label, "%s %d", path, BATCHES * BATCH);
  CALLGRIND_DUMP_STATS_AT(label);
  CALLGRIND_STOP_INSTRUMENTATION;
}

static void count_ours(const char *file, void *runtime) {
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
  hsad_gpu_info info = {.struct_size = sizeof info};
  OK(hsad_gpu_get_info(gpu, &info));
  printf("on a %s%s, ", info.is_virtual ? "virtual " : "", info.target);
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

static void count_hip(const char *file, void *hip) {
  enum { NON_BLOCKING = 1, COHERENT = 0x40000000 };
  FUNCTION(hip, int, hipModuleLoad, void **, const char *);
  FUNCTION(hip, int, hipModuleGetFunction, void **, void *, const char *);
  FUNCTION(hip, int, hipStreamCreateWithFlags, void **, unsigned);
  FUNCTION(hip, int, hipStreamSynchronize, void *);
  FUNCTION(hip, int, hipMalloc, void **, size_t);
  FUNCTION(hip, int, hipHostMalloc, void **, size_t, unsigned);
  FUNCTION(hip, int, hipMemcpyHtoD, void *, void *, size_t);
  FUNCTION(hip, int, hipMemcpyDtoH, void *, void *, size_t);
  FUNCTION(hip, int, hipModuleLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned,
           unsigned, unsigned, unsigned, void *, void **, void **);
  void *module, *tally, *hold, *stream, *total, *input, *flag;
  uint64_t counted = 0;
  OK(hipModuleLoad(&module, file));
  OK(hipModuleGetFunction(&tally, module, "tally"));
  OK(hipModuleGetFunction(&hold, module, "hold"));
  OK(hipStreamCreateWithFlags(&stream, NON_BLOCKING));
  OK(hipMalloc(&total, sizeof counted));
  OK(hipMalloc(&input, sizeof step));
  OK(hipHostMalloc(&flag, sizeof batch, COHERENT));
  OK(hipMemcpyHtoD(total, &counted, sizeof counted));

  uint32_t *released = flag;
  *released = 0;
  void *args[] = {&total, &input, &step}, *hold_args[] = {&flag, &batch};
#define LAUNCH(kernel, args) hipModuleLaunchKernel(kernel, 1, 1, 1, ITEMS, 1, 1, 0, stream, args, NULL)
  MEASURE("hipModuleLaunchKernel", LAUNCH(hold, hold_args), LAUNCH(tally, args),
          OK(hipStreamSynchronize(stream)));
  OK(hipMemcpyDtoH(&counted, total, sizeof counted));
  REQUIRE(counted == LAUNCHES_PER_PATH);
}

// The HIP that lies beside the runtime.
static void *open_hip(const char *runtime) {
  void *hip = NULL;
  for (int version = 7; version >= 5 && !hip; version--) {
    char path[4096];
    const int folder = strrchr(runtime, '/') - runtime;
    snprintf(path, sizeof path, "%.*s/libamdhip64.so.%d", folder, runtime, version);
    if ((hip = dlopen(path, RTLD_NOW))) printf("beside %s\n", path);
  }
  REQUIRE(hip);
  return hip;
}

int main(int argc, char **argv) {
  const char *runtime;
  REQUIRE(argc == 2);
  OK(hsad_runtime_path(&runtime));
  count_ours(argv[1], dlopen(runtime, RTLD_NOW));
  count_hip(argv[1], open_hip(runtime));
  return 0;
}
