// An HSA program: `raw CODE_OBJECT SCENE`. It prints each call that its main thread makes.
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

#define CHECK(holds) if (!(holds)) { fprintf(stderr, "line %d: %s\n", __LINE__, #holds); _exit(3); }
#define CALL(function, ...) (puts("call " #function), function(__VA_ARGS__))
#define MUST(function, ...) CHECK(CALL(function, __VA_ARGS__) == HSA_STATUS_SUCCESS)

const uint32_t SIZE = 64;
const uint16_t BARRIER_BIT = 1 << 8, AGENT_ACQUIRE = 1 << 9, SYSTEM_ACQUIRE = 2 << 9;
const uint16_t SYSTEM_RELEASE = 2 << 11, ORDERED = BARRIER_BIT | SYSTEM_ACQUIRE | SYSTEM_RELEASE;

hsa_agent_t gpu;
hsa_region_t region;
hsa_executable_t executable;
hsa_queue_t *queue;
hsa_signal_t done;
int **arguments, *count;
volatile hsa_status_t queue_error;

hsa_status_t find_gpu(hsa_agent_t agent, void *) {
  hsa_device_type_t type;
  MUST(hsa_agent_get_info, agent, HSA_AGENT_INFO_DEVICE, &type);
  if (type == HSA_DEVICE_TYPE_GPU) gpu = agent;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t find_region(hsa_region_t candidate, void *) {
  uint32_t flags = 0;
  MUST(hsa_region_get_info, candidate, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
  if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) region = candidate;
  return HSA_STATUS_SUCCESS;
}

void start(const char *code) {
  MUST(hsa_init);
  MUST(hsa_iterate_agents, find_gpu, nullptr);
  MUST(hsa_agent_iterate_regions, gpu, find_region, nullptr);
  MUST(hsa_memory_allocate, region, 4096, (void **)&arguments);
  MUST(hsa_memory_allocate, region, 4096, (void **)&count);
  memset(arguments, 0, 4096);
  *arguments = count, *count = 0;
  hsa_code_object_reader_t reader;
  MUST(hsa_code_object_reader_create_from_file, open(code, O_RDONLY), &reader);
  MUST(hsa_executable_create_alt, HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, "",
       &executable);
  MUST(hsa_executable_load_agent_code_object, executable, gpu, reader, "", nullptr);
  MUST(hsa_executable_freeze, executable, "");
  auto on_error = [](hsa_status_t status, hsa_queue_t *source, void *data) {
    CHECK(source == queue && data == &queue);
    queue_error = status;
  };
  MUST(hsa_queue_create, gpu, SIZE, HSA_QUEUE_TYPE_MULTI, on_error, &queue, 0, 0, &queue);
  CHECK(queue->size == SIZE);
  MUST(hsa_signal_create, 1, 0, nullptr, &done);
}

void stop() {
  MUST(hsa_queue_destroy, queue);
  MUST(hsa_signal_destroy, done);
  MUST(hsa_executable_destroy, executable);
  MUST(hsa_shut_down);
}

uint64_t kernel(std::string name) {
  hsa_executable_symbol_t symbol;
  uint64_t object;
  MUST(hsa_executable_get_symbol_by_name, executable, (name + ".kd").c_str(), &gpu, &symbol);
  MUST(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object);
  return object;
}

template <typename Packet> uint64_t publish(Packet packet, uint32_t first_word) {
  uint64_t index = CALL(hsa_queue_add_write_index_relaxed, queue, 1);
  while (index - CALL(hsa_queue_load_read_index_scacquire, queue) >= SIZE) usleep(100);
  auto *slot = (uint32_t *)queue->base_address + index % SIZE * 16;
  memcpy(slot + 1, (uint32_t *)&packet + 1, 60);
  __atomic_store_n(slot, first_word, __ATOMIC_RELEASE);
  return index;
}

uint64_t dispatch(uint64_t object, uint16_t header, hsa_signal_t signal, uint32_t rows = 1) {
  hsa_kernel_dispatch_packet_t packet = {};
  packet.workgroup_size_x = rows == 1 ? 1 : 2, packet.grid_size_x = rows == 1 ? 1 : 4;
  packet.workgroup_size_y = packet.workgroup_size_z = packet.grid_size_z = 1;
  packet.grid_size_y = rows;
  packet.kernel_object = object, packet.kernarg_address = arguments;
  packet.completion_signal = signal;
  return publish(packet, HSA_PACKET_TYPE_KERNEL_DISPATCH | header | 2 << 16);
}

uint64_t barrier(hsa_signal_t dependency, hsa_signal_t signal) {
  hsa_barrier_and_packet_t packet = {};
  packet.dep_signal[1] = dependency, packet.completion_signal = signal;
  return publish(packet, HSA_PACKET_TYPE_BARRIER_AND | ORDERED);
}

void ring(uint64_t index) { CALL(hsa_signal_store_screlease, queue->doorbell_signal, index); }

void wait_until_done() {
  while (CALL(hsa_signal_wait_scacquire, done, HSA_SIGNAL_CONDITION_EQ, 0, -1,
              HSA_WAIT_STATE_BLOCKED)) {}
}

void basic() {
  MUST(hsa_amd_profiling_set_profiler_enabled, queue, 1);
  uint64_t mark = kernel("mark");
  ring(dispatch(mark, SYSTEM_ACQUIRE | SYSTEM_RELEASE, {}));
  ring(dispatch(mark, BARRIER_BIT | AGENT_ACQUIRE | SYSTEM_RELEASE, done, 3));
  wait_until_done();
  hsa_amd_profiling_dispatch_time_t time;
  MUST(hsa_amd_profiling_get_dispatch_time, gpu, done, &time);
  printf("count %d\nduration %lu\nsignal %lu\n", *count, time.end - time.start, done.handle);
  hsa_queue_t *none;
  printf("refusal %d\n", CALL(hsa_queue_create, gpu, 100, 0, nullptr, nullptr, 0, 0, &none));
}

// Fills the ring behind a closed gate, then goes round it many times with one doorbell a lap.
void full() {
  const int laps = 8;
  hsa_signal_t gate;
  uint64_t mark = kernel("mark"), last;
  MUST(hsa_signal_create, 1, 0, nullptr, &gate);
  CALL(hsa_signal_store_screlease, done, laps * SIZE - 1);
  barrier(gate, {});
  for (int lap = 0; lap < laps; lap++) {
    for (uint32_t slot = lap == 0; slot < SIZE; slot++) last = dispatch(mark, ORDERED, done);
    ring(last);
    if (lap == 0) {
      CHECK(*count == 0);
      CALL(hsa_signal_store_screlease, gate, 0);
    }
  }
  wait_until_done();
  printf("count %d\n", *count);
}

// The first kernel ends only after the second, which has no barrier bit, has run.
void overlap(bool with_signal) {
  if (with_signal) CALL(hsa_signal_store_screlease, done, 2);
  ring(dispatch(kernel("wait_for_mark"), SYSTEM_ACQUIRE, with_signal ? done : hsa_signal_t{}));
  usleep(20000);
  ring(dispatch(kernel("mark"), SYSTEM_ACQUIRE, {}));
  ring(barrier({}, done));
  wait_until_done();
}

void run_one(std::string name) {
  ring(dispatch(kernel(name), ORDERED, done));
  wait_until_done();
}

// Runs a kernel on each queue that hsa_amd_queue_create makes.
void described() {
  const uint32_t mask = 6;
  Description all[3] = {};
  for (Description &one : all) one.version = 1, one.bytes = SIZE * 64, one.priority = 1;
  all[1].bytes *= 3, all[1].queue = queue;
  all[2].priority = 2, all[2].cu_mask = &mask, all[2].cu_mask_count = 32;
  hsa_status_t status = CALL(hsa_amd_queue_create, gpu, all, 3);
  hsa_queue_t *own = queue;
  printf("made %d %d %d status %d\n", !!all[0].queue, all[1].queue && all[1].queue != own, !!all[2].queue, status);
  for (int index : {0, 2}) {
    uint32_t units = 0;
    queue = all[index].queue;
    CALL(hsa_signal_store_screlease, done, 1);
    run_one("mark");
    MUST(hsa_amd_queue_cu_get_mask, queue, 32, &units);
    printf("queue size %u mask %x count %d\n", queue->size, units, *count);
    MUST(hsa_queue_destroy, queue);
  }
  queue = own;
}

void threads(int stores) {
  for (int wave = 0; wave < 3; wave++) {
    auto work = [=] {
      pthread_setname_np(pthread_self(), "worker");
      for (int value = 0; value < stores; value++) hsa_signal_store_relaxed(done, value);
    };
    std::thread one(work), other(work);
    one.join(), other.join();
  }
}

int main(int, char **argv) {
  setlinebuf(stdout);
  std::string scene = argv[2];
  start(argv[1]);
  if (scene == "basic") basic();
  if (scene == "described") described();
  if (scene == "full") full();
  if (scene == "overlap") overlap(argv[3]);
  if (scene == "named") run_one(argv[3]);
  if (scene == "threads") threads(atoi(argv[3]));
  if (scene == "poll") for (int i = 0; i < 3000000; i++) CHECK(hsa_signal_load_relaxed(done) == 1);
  if (scene == "restart") run_one("mark"), stop(), start(argv[1]), run_one("name_that_is_replaced");
  if (scene == "crash") run_one("mark"), raise(SIGSEGV);
  if (scene == "fault") *arguments = (int *)0x1234000, run_one("mark");
  if (scene == "trap") {
    uint64_t mark = kernel("mark");
    ring(dispatch(kernel("trap"), ORDERED, done));
    while (!queue_error) usleep(1000);
    // More than any real ring could take. The doorbell must not wait for a dead queue.
    for (uint32_t i = 0; i < 4 * SIZE; i++) ring(dispatch(mark, ORDERED, {}));
    printf("error %d\n", queue_error);
    _exit(0);
  }
  if (scene == "hang") {
    run_one("mark");
    CALL(hsa_signal_store_screlease, done, 1);
    *count = 0;
    run_one("wait_for_mark");
  }
  if (scene == "family") {
    run_one("mark");
    pid_t child = fork();
    if (child == 0) {
      uint16_t version;
      hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version);
      execl(argv[0], argv[0], argv[1], "named", "name_that_is_replaced", nullptr);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    printf("child %d\n", child);
  }
  stop();
}
