#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define OPTIONS(...) &(hsad_stream_options){.struct_size = sizeof(hsad_stream_options), __VA_ARGS__}

enum { MILLISECOND = 1000000, THREADS = 4, ROUNDS = 50 };

static void events_order_streams_and_waits_time_out(void) {
  hsad_stream *other;
  hsad_event *event;
  bool done = true;
  OK(hsad_stream_create(gpu, OPTIONS(.wait = HSAD_WAIT_BLOCK, .priority = 1), &other));
  uint32_t *a = on_host(4), *b = on_host(4), *flag = block(stream), three = 3, *move[] = {b, a};
  OK(hsad_launch(stream, kernel("add"), LINE(1), (void *[]){&a, &three}, 2, NULL));
  OK(hsad_stream_record(stream, &event));
  OK(hsad_stream_wait(other, event));
  OK(hsad_launch_packed(other, kernel("move"), LINE(1), move, sizeof move, NULL));
  ASSERT(hsad_event_query(event, &done) == HSAD_OK && !done);
  ASSERT(hsad_stream_query(other, &done) == HSAD_OK && !done);
  FAILS(TIMEOUT, "block", hsad_event_synchronize_for(event, MILLISECOND));
  FAILS(TIMEOUT, "", hsad_stream_synchronize_for(other, MILLISECOND));
  OK(hsad_event_destroy(event));
  release(flag);
  OK(hsad_stream_synchronize_for(other, UINT64_MAX));
  ASSERT(*b == 3 && hsad_stream_query(other, &done) == HSAD_OK && done);
  OK(hsad_stream_destroy(other));
}

static void bad_options_are_refused(void) {
  hsad_stream *other;
  FAILS(INVALID_INPUT, "power of two", hsad_stream_create(gpu, OPTIONS(.queue_size = 1000), &other));
  FAILS(INVALID_INPUT, "no queue has", hsad_stream_create(gpu, OPTIONS(.queue_size = 1ul << 40), &other));
  FAILS(INVALID_INPUT, "priority", hsad_stream_create(gpu, OPTIONS(.priority = 2), &other));
  FAILS(INVALID_INPUT, "HSAD_WAIT_", hsad_stream_create(gpu, OPTIONS(.wait = 3), &other));
  FAILS(INVALID_INPUT, "flags", hsad_stream_create(gpu, OPTIONS(.flags = 2), &other));
  FAILS(INVALID_INPUT, "too small", hsad_stream_create(gpu, OPTIONS(.kernarg_bytes = 1), &other));
  FAILS(OUT_OF_RESOURCES, "", hsad_stream_create(gpu, OPTIONS(.kernarg_bytes = SIZE_MAX), &other));
  FAILS(INVALID_INPUT, "NULL", hsad_stream_create(gpu, OPTIONS(.compute_unit_count = 1), &other));
  const uint32_t unit = 9999;
  FAILS(INVALID_INPUT, "9999", hsad_stream_create(gpu, OPTIONS(.compute_units = &unit, .compute_unit_count = 1), &other));
}

static void a_failed_stream_leaves_the_others_working(void) {
  hsad_stream *doomed;
  OK(hsad_stream_create(gpu, NULL, &doomed));
  OK(hsad_launch(doomed, kernel("trap"), LINE(1), NULL, 0, NULL));
  FAILS(QUEUE_FAILED, "trap", hsad_stream_synchronize(doomed));
  OK(hsad_free(on_device(8)));
  OK(hsad_stream_destroy(doomed));

  OK(hsad_stream_create(gpu, OPTIONS(.timeout_ns = MILLISECOND), &doomed));
  OK(hsad_free(block(doomed)));
  FAILS(TIMEOUT, "block", hsad_stream_synchronize(doomed));
  OK(hsad_stream_abort(doomed));
  FAILS(QUEUE_FAILED, "aborted", hsad_launch(doomed, kernel("nothing"), LINE(1), NULL, 0, NULL));
  OK(hsad_stream_destroy(doomed));
  ASSERT(holds(uploaded("fine", 4), "fine", 4));
}

// Each free visits the streams of the other threads while they launch.
static void *work(void *prepared) {
  ASSERT(!strcmp(hsad_last_error(), ""));
  hsad_stream *own;
  OK(hsad_stream_create(gpu, OPTIONS(.queue_size = 64), &own));
  hsad_kernel *move = kernel("move");
  uint32_t *results = on_host(4 * ROUNDS);
  for (uint32_t round = 0; round < ROUNDS; round++) {
    uint32_t *scratch = on_device(4), *args[] = {results + round, scratch};
    OK(hsad_fill(own, scratch, 1, &round, 4));
    OK(hsad_submit(own, prepared, NULL));
    OK(hsad_launch_packed(own, move, LINE(1), args, sizeof args, NULL));
    OK(hsad_free(scratch));
  }
  OK(hsad_stream_destroy(own));
  for (uint32_t round = 0; round < ROUNDS; round++) ASSERT(results[round] == round);
  FAILS(INVALID_INPUT, "`count`", hsad_gpu_count(NULL));
  return NULL;
}

static void threads_share_const_handles_and_keep_their_own_message(void) {
  hsad_prepared *prepared;
  pthread_t threads[THREADS];
  OK(hsad_prepare(stream, kernel("nothing"), LINE(1), NULL, 0, &prepared));
  FAILS(INVALID_INPUT, "`path`", hsad_runtime_path(NULL));
  for (int i = 0; i < THREADS; i++) ASSERT(!pthread_create(&threads[i], NULL, work, prepared));
  for (int i = 0; i < THREADS; i++) ASSERT(!pthread_join(threads[i], NULL));
  ASSERT(strstr(hsad_last_error(), "`path`"));
}

// Each call locks the list of allocations, and does little else.
static void *free_nothing_until(void *stop) {
  while (!__atomic_load_n((uint32_t *)stop, __ATOMIC_RELAXED)) hsad_free(stop);
  return NULL;
}

static void a_forked_child_gets_errors_even_if_a_thread_was_in_a_call(void) {
  hsad_kernel *nothing = kernel("nothing");
  void *memory = on_device(8);
  hsad_prepared *prepared;
  hsad_event *event;
  OK(hsad_prepare(stream, kernel("add"), LINE(1), (void *[]){&memory, &(uint32_t){1}}, 2, &prepared));
  OK(hsad_stream_record(stream, &event));
  uint32_t stop = 0;
  pthread_t thread;
  ASSERT(!pthread_create(&thread, NULL, free_nothing_until, &stop));
  for (int round = 0; round < ROUNDS; round++) {
    if (fork() == 0) {
      alarm(60);
      FAILS(FORKED, "", hsad_launch(stream, nothing, LINE(1), NULL, 0, NULL));
      FAILS(FORKED, "", hsad_upload(stream, memory, "", 1));
      OK(hsad_free(memory));
      OK(hsad_prepared_destroy(prepared));
      OK(hsad_event_destroy(event));
      OK(hsad_stream_destroy(stream));
      OK(hsad_kernel_destroy(nothing));
      OK(hsad_module_destroy(module));
      _Exit(0);
    }
    int status;
    ASSERT(wait(&status) > 0 && status == 0);
  }
  release(&stop);
  ASSERT(!pthread_join(thread, NULL));
}

int main(void) {
  set_up();
  events_order_streams_and_waits_time_out();
  bad_options_are_refused();
  a_failed_stream_leaves_the_others_working();
  threads_share_const_handles_and_keep_their_own_message();
  a_forked_child_gets_errors_even_if_a_thread_was_in_a_call();
  return 0;
}
