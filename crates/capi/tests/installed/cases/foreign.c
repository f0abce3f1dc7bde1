// HIP's streams, foreign signals and raw packets; occupancy and ticks. The argument is HIP's library.
#include "rig.h"

static void signals_are_waited_for_and_set(void) {
  IMPORT(hsa_library(), int, hsa_signal_create, int64_t, uint32_t, void *, uint64_t *);
  IMPORT(hsa_library(), void, hsa_signal_store_screlease, uint64_t, int64_t);
  IMPORT(hsa_library(), int64_t, hsa_signal_load_scacquire, uint64_t);
  uint64_t go, done, object;
  uint32_t counted;
  hsad_event *event;
  ASSERT(!hsa_signal_create(1, 0, NULL, &go) && !hsa_signal_create(3, 0, NULL, &done));
  OK(hsad_kernel_hsa_object(kernel("count"), &object));
  // The barrier bit and system fences, one dimension, and one work-item.
  uint64_t packet[8] = {0x0001000100011502, 0x100000001, 0x100000001, 0, object, 0, 0, done};
  OK(hsad_stream_wait_signal(stream, go));
  OK(hsad_stream_submit_packet(stream, packet));
  OK(hsad_stream_set_signal(stream, done, &event));
  FAILS(TIMEOUT, "", hsad_event_synchronize_for(event, 30000000));
  ASSERT(hsa_signal_load_scacquire(done) == 3);
  hsa_signal_store_screlease(go, 0);
  OK(hsad_event_synchronize(event));
  OK(hsad_module_read(module, "counter", &counted, 4));
  ASSERT(hsa_signal_load_scacquire(done) == 1 && counted == 6);

  hsad_stream *failing;
  OK(hsad_stream_create(gpu, NULL, &failing));
  OK(hsad_stream_wait_signal(failing, done));
  OK(hsad_stream_set_signal(failing, done, NULL));
  OK(hsad_stream_abort(failing));
  ASSERT(hsa_signal_load_scacquire(done) == 0);
  OK(hsad_stream_destroy(failing));

  FAILS(INVALID_INPUT, "not the handle", hsad_stream_wait_signal(stream, 0));
  FAILS(INVALID_INPUT, "not the handle", hsad_stream_set_signal(stream, done + 8, NULL));
  FAILS(INVALID_INPUT, "invalid kind", hsad_stream_submit_packet(stream, (uint64_t[8]){1}));
}

static void hip_hands_a_buffer_over_and_takes_it_back(const char *path) {
  enum { ROUNDS = 100, ON_DEVICE = 3, NOT_READY = 600 };
  FAILS(UNSUPPORTED, "not loaded HIP", hsad_stream_wait_for_hip(stream, NULL));
  void *hip = dlopen(path, RTLD_NOW), *theirs;
  ASSERT(hip);
  IMPORT(hip, int, hipStreamCreate, void **);
  IMPORT(hip, int, hipStreamQuery, void *);
  IMPORT(hip, int, hipMalloc, void *, size_t);
  IMPORT(hip, int, hipMemsetD32Async, void *, int, size_t, void *);
  IMPORT(hip, int, hipMemcpyAsync, void *, const void *, size_t, int, void *);
  IMPORT(hip, int, hipMemcpyDtoH, void *, void *, size_t);
  uint32_t *value, *log, results[ROUNDS], amount = 1000;
  hsad_kernel *add = kernel("add");
  ASSERT(!hipStreamCreate(&theirs) && !hipMalloc(&value, 4) && !hipMalloc(&log, sizeof results));
  for (int round = 0; round < ROUNDS; round++) {
    ASSERT(!hipMemsetD32Async(value, round, 1, theirs));
    OK(hsad_stream_wait_for_hip(stream, theirs));
    OK(hsad_launch(stream, add, LINE(1), (void *[]){&value, &amount}, 2, NULL));
    OK(hsad_stream_hand_to_hip(stream, theirs, NULL));
    ASSERT(!hipMemcpyAsync(log + round, value, 4, ON_DEVICE, theirs));
  }
  // Not before, as HIP's own small copies may wait on the host.
  uint32_t *flag = block(stream);
  OK(hsad_stream_hand_to_hip(stream, theirs, NULL));
  ASSERT(hipStreamQuery(theirs) == NOT_READY);
  release(flag);
  ASSERT(!hipMemcpyDtoH(results, log, sizeof results));
  for (uint32_t round = 0; round < ROUNDS; round++) ASSERT(results[round] == round + amount);
}

static void occupancy_and_ticks_are_given(void) {
  hsad_gpu_info info = {.struct_size = sizeof info};
  hsad_occupancy occupancy = {.struct_size = sizeof occupancy};
  hsad_grid grid = {.struct_size = sizeof grid, .dimensions = 1, .group_size = {256}, .lds_bytes = 20000};
  OK(hsad_gpu_get_info(gpu, &info));
  OK(hsad_kernel_occupancy(kernel("nothing"), &grid, &occupancy));
  ASSERT(occupancy.groups == 3 * info.compute_units && occupancy.limit == HSAD_LIMIT_LDS);
  ASSERT(occupancy.waves_per_simd == 3 && occupancy.max_waves_per_simd == 8);
  grid.group_size[0] = 2048;
  FAILS(GRID, "2048", hsad_kernel_occupancy(kernel("nothing"), &grid, &occupancy));

  // The virtual GPU's clock runs at 100 MHz.
  uint64_t *ticks = on_host(8), start, end;
  OK(hsad_launch(stream, kernel("read_clock"), LINE(1), (void *[]){&ticks}, 1, NULL));
  OK(hsad_stream_synchronize(stream));
  OK(hsad_gpu_timing_of_ticks(gpu, *ticks - 100000, *ticks, &start, &end));
  ASSERT(end - start > 900000 && end - start < 1100000);
}

int main(int argc, char **argv) {
  ASSERT(argc == 2);
  set_up();
  signals_are_waited_for_and_set();
  occupancy_and_ticks_are_given();
  hip_hands_a_buffer_over_and_takes_it_back(argv[1]);
  return 0;
}
