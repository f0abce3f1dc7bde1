#include "rig.h"

// Two of these do not fit the GPU, so a second shows whether the first was released.
enum { LARGE = 80 << 20 };

static void copies_stay_within_their_allocations(void) {
  char *device = uploaded("abcdefgh", 8), *host = on_host(8), plain[8];
  OK(hsad_copy(stream, device, device + 5, 3));
  OK(hsad_copy(stream, host + 1, device + 1, 7));
  OK(hsad_stream_synchronize(stream));
  ASSERT(!memcmp(host, "\0ghdefgh", 8));
  OK(hsad_copy(stream, NULL, NULL, 0));

  FAILS(INVALID_INPUT, "ends after 7", hsad_upload(stream, device + 1, "abcdefgh", 8));
  FAILS(INVALID_INPUT, "ends after 8", hsad_copy(stream, host, device, SIZE_MAX));
  FAILS(INVALID_INPUT, "overlap", hsad_copy(stream, device, device + 2, 3));
  FAILS(INVALID_INPUT, "no live allocation", hsad_copy(stream, plain, device, 8));
  FAILS(INVALID_INPUT, "is device memory", hsad_upload(stream, host, device, 8));
  FAILS(INVALID_INPUT, "is device memory", hsad_download(stream, device, host, 8));
  FAILS(INVALID_INPUT, "not the start", hsad_free(device + 1));
  OK(hsad_free(device));
  FAILS(INVALID_INPUT, "not the start", hsad_free(device));
  FAILS(INVALID_INPUT, "no live allocation", hsad_download(stream, plain, device, 8));
  OK(hsad_free(NULL));
  OK(hsad_free(on_device(0)));
  void *too_large = host;
  FAILS(OUT_OF_RESOURCES, "", hsad_alloc(gpu, SIZE_MAX, &too_large));
  ASSERT(too_large == NULL);
}

static void memory_freed_in_flight_outlasts_its_work_and_no_more(void) {
  uint32_t *result = on_host(4), *large = on_device(LARGE), seven = 7;
  OK(hsad_fill(stream, large, 1, &seven, 4));
  OK(hsad_stream_synchronize(stream));
  // Not the first stream, and with the address inside a struct.
  hsad_stream *other;
  OK(hsad_stream_create(gpu, NULL, &other));
  uint32_t *flag = block(other), *move[] = {result, large};
  OK(hsad_launch(other, kernel("move"), LINE(1), (void *[]){move}, 1, NULL));
  OK(hsad_free(large));
  OK(hsad_stream_synchronize(stream));
  release(flag);
  // This has to wait for the launch.
  OK(hsad_free(on_device(LARGE)));
  ASSERT(*result == 7);
  OK(hsad_stream_destroy(other));
}

static void prepared_launches_and_graphs_keep_what_they_point_into(void) {
  void *second;
  uint32_t *result = on_host(4), *large = on_device(LARGE), *move[] = {result, large + 9}, six = 6;
  OK(hsad_fill(stream, large + 9, 1, &six, 4));
  hsad_prepared *prepared;
  OK(hsad_prepare_packed(stream, kernel("move"), LINE(1), move, sizeof move, &prepared));
  OK(hsad_free(large));
  FAILS(OUT_OF_RESOURCES, "", hsad_alloc(gpu, LARGE, &second));
  OK(hsad_submit(stream, prepared, NULL));
  OK(hsad_prepared_destroy(prepared));
  OK(hsad_gpu_synchronize(gpu));
  ASSERT(*result == 6);

  hsad_graph *graph;
  large = on_device(LARGE);
  OK(hsad_graph_create(stream, &graph));
  OK(hsad_graph_add(graph, kernel("add"), LINE(1), (void *[]){&result, &six}, 2, NULL, 0, NULL));
  OK(hsad_graph_build(graph));
  OK(hsad_graph_set_arg(graph, 0, 0, &large, sizeof large));
  OK(hsad_free(large));
  FAILS(OUT_OF_RESOURCES, "", hsad_alloc(gpu, LARGE, &second));
  OK(hsad_replay(stream, graph));
  OK(hsad_graph_set_arg(graph, 0, 0, &result, sizeof result));
  OK(hsad_free(on_device(LARGE)));
}

static void streams_use_parts_of_one_allocation_side_by_side(void) {
  hsad_stream *stalled;
  OK(hsad_stream_create(gpu, NULL, &stalled));
  char *halves = on_device(256);
  uint32_t *flag = block(stalled);
  OK(hsad_fill(stalled, halves, 128, "a", 1));
  OK(hsad_fill(stream, halves + 128, 128, "b", 1));
  OK(hsad_stream_synchronize_for(stream, 60000000000));
  release(flag);
  OK(hsad_gpu_synchronize(gpu));
  ASSERT(holds(halves + 126, "aabb", 4));
}

static void another_gpu_gets_copies_and_access(void) {
  const hsad_gpu *second;
  void *far, *near = uploaded("12345678", 8);
  OK(hsad_gpu_get(1, &second));
  OK(hsad_alloc(second, 8, &far));
  FAILS(ARGUMENTS, "another GPU", hsad_fill(stream, far, 8, "-", 1));
  OK(hsad_allow_access(gpu, far));
  OK(hsad_fill(stream, far, 8, "-", 1));
  OK(hsad_copy(stream, (char *)far + 2, (char *)near + 4, 4));
  ASSERT(holds(far, "--5678--", 8));
}

int main(void) {
  set_up();
  copies_stay_within_their_allocations();
  memory_freed_in_flight_outlasts_its_work_and_no_more();
  prepared_launches_and_graphs_keep_what_they_point_into();
  streams_use_parts_of_one_allocation_side_by_side();
  another_gpu_gets_copies_and_access();
  return 0;
}
