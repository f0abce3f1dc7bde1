// Strided copies, arenas, splits and allocation in stream order.
#include "rig.h"

// Two of these do not fit the GPU.
enum { LARGE = 80 << 20 };

static void rows_are_copied_and_checked(void) {
  char *from = uploaded("abcdefghijkl", 12), *to = uploaded("--------", 8);
  OK(hsad_copy_2d(stream, to, 3, from + 1, 4, 2, 3));
  ASSERT(holds(to, "bc-fg-jk", 8));
  OK(hsad_copy_2d(stream, to, 2, from, 0, 2, 4));
  ASSERT(holds(to, "abababab", 8));
  OK(hsad_copy_2d(stream, NULL, 9, NULL, 9, 0, 9));
  FAILS(INVALID_INPUT, "ends after 8", hsad_copy_2d(stream, to, 4, from, 4, 2, 3));
  FAILS(INVALID_INPUT, "ends after 12", hsad_copy_2d(stream, to, 2, from, SIZE_MAX, 2, 3));
  FAILS(INVALID_INPUT, "overlap", hsad_copy_2d(stream, to, 1, from, 4, 2, 3));
}

static uint64_t packets_of_a_copy_to_the_host(size_t limit) {
  hsad_stream *own;
  OK(hsad_stream_create(gpu, &(hsad_stream_options){.struct_size = sizeof(hsad_stream_options), .host_copy_limit = limit}, &own));
  char *from = on_device(20000), *to = on_host(20000);
  OK(hsad_fill(stream, from, 20000, "x", 1));
  OK(hsad_stream_synchronize(stream));
  OK(hsad_copy(own, to, from, 20000));
  uint64_t packets = packets_so_far(own);
  OK(hsad_stream_destroy(own));
  ASSERT(to[0] == 'x' && to[19999] == 'x');
  return packets;
}

static void parts_of_an_arena_have_their_own_bounds_and_outlive_it(void) {
  hsad_arena *arena;
  void *first, *empty, *second, *more;
  size_t left;
  OK(hsad_arena_create(gpu, LARGE, &arena));
  OK(hsad_arena_take(arena, 4, &first));
  OK(hsad_arena_take(arena, 0, &empty));
  OK(hsad_arena_take(arena, 8, &second));
  OK(hsad_arena_remaining(arena, &left));
  ASSERT((char *)second == (char *)first + 512 && left == LARGE - 768);
  FAILS(OUT_OF_RESOURCES, "left", hsad_arena_take(arena, left + 1, &more));
  FAILS(INVALID_INPUT, "ends after 4", hsad_upload(stream, first, "12345", 5));
  OK(hsad_arena_destroy(arena));
  OK(hsad_free(first));
  OK(hsad_free(empty));
  FAILS(OUT_OF_RESOURCES, "", hsad_alloc(gpu, LARGE, &more));
  OK(hsad_upload(stream, second, "12345678", 8));
  ASSERT(holds(second, "12345678", 8));
  OK(hsad_free(second));
  OK(hsad_free(on_device(LARGE)));
}

static void an_allocation_is_split_or_adopted_unless_a_graph_holds_it(void) {
  char *whole = uploaded("abcdefgh", 8), *pinned = on_host(512);
  hsad_prepared *prepared;
  hsad_arena *arena;
  uint32_t amount = 1;
  OK(hsad_prepare(stream, kernel("add"), LINE(1), (void *[]){&whole, &amount}, 2, &prepared));
  FAILS(INVALID_INPUT, "holds", hsad_split(whole + 4));
  FAILS(INVALID_INPUT, "holds", hsad_arena_adopt(whole, &arena));
  OK(hsad_prepared_destroy(prepared));
  FAILS(INVALID_INPUT, "inside", hsad_split(whole));
  FAILS(INVALID_INPUT, "inside", hsad_split(whole + 8));
  OK(hsad_split(whole + 4));
  FAILS(INVALID_INPUT, "ends after 4", hsad_upload(stream, whole, "12345", 5));
  OK(hsad_free(whole));
  ASSERT(holds(whole + 4, "efgh", 4));

  void *parts[2];
  strcpy(pinned + 256, "kept");
  FAILS(INVALID_INPUT, "not the start", hsad_arena_adopt(pinned + 1, &arena));
  OK(hsad_arena_adopt(pinned, &arena));
  FAILS(INVALID_INPUT, "not the start", hsad_free(pinned));
  for (int i = 0; i < 2; i++) OK(hsad_arena_take(arena, 5, &parts[i]));
  ASSERT(holds(parts[1], "kept", 5));
}

// Writes `value` to `result` by way of a temporary, which it returns after freeing it.
static void *use_a_temporary(hsad_stream *on, hsad_buffer_pool *pool, uint32_t *result, uint32_t value) {
  void *temporary;
  OK(hsad_stream_alloc(on, pool, 4, &temporary));
  OK(hsad_upload(on, temporary, &value, 4));
  OK(hsad_launch(on, kernel("move"), LINE(1), (void *[]){(void *[]){result, temporary}}, 1, NULL));
  OK(hsad_stream_free(on, temporary));
  return temporary;
}

static void a_stalled_stream_reuses_one_block_with_no_packets_for_that(void) {
  hsad_buffer_pool *pool;
  size_t held;
  uint32_t *results = on_host(400), *flag = block(stream);
  OK(hsad_buffer_pool_create(gpu, &pool));
  void *first = use_a_temporary(stream, pool, results, 0);
  uint64_t before = packets_so_far(stream);
  for (uint32_t i = 1; i < 100; i++) ASSERT(use_a_temporary(stream, pool, results + i, i) == first);
  // An upload and a launch each, and now and then a mark that the library adds to see progress.
  ASSERT(packets_so_far(stream) - before < 3 * 99);
  FAILS(INVALID_INPUT, "not the start", hsad_stream_free(stream, first));
  release(flag);
  OK(hsad_stream_synchronize(stream));
  for (uint32_t i = 0; i < 100; i++) ASSERT(results[i] == i);
  OK(hsad_buffer_pool_held_bytes(pool, &held));
  ASSERT(held == 4096);
  OK(hsad_buffer_pool_trim(pool, 0));
  OK(hsad_buffer_pool_held_bytes(pool, &held));
  ASSERT(held == 0);
  OK(hsad_buffer_pool_destroy(pool));
}

static void a_block_that_another_stream_still_uses_is_waited_for(void) {
  enum { COUNT = 8 };
  hsad_buffer_pool *pool;
  hsad_stream *other;
  void *blocks[COUNT];
  uint32_t *results = on_host(4 * (COUNT + 1)), *flag = block(stream);
  OK(hsad_buffer_pool_create(gpu, &pool));
  OK(hsad_stream_create(gpu, NULL, &other));
  for (uint32_t i = 0; i < COUNT; i++) {
    OK(hsad_stream_alloc(stream, pool, 4, &blocks[i]));
    OK(hsad_upload(stream, blocks[i], &i, 4));
    OK(hsad_launch(stream, kernel("move"), LINE(1), (void *[]){(void *[]){results + i, blocks[i]}}, 1, NULL));
  }
  for (int i = 0; i < COUNT; i++) OK(i % 2 ? hsad_free(blocks[i]) : hsad_stream_free(stream, blocks[i]));
  use_a_temporary(other, pool, results + COUNT, COUNT);
  FAILS(TIMEOUT, "", hsad_stream_synchronize_for(other, 30000000));
  OK(hsad_buffer_pool_destroy(pool));
  release(flag);
  OK(hsad_gpu_synchronize(gpu));
  for (uint32_t i = 0; i <= COUNT; i++) ASSERT(results[i] == i);
}

static void a_pool_gives_way_and_outlasts_a_failure(void) {
  hsad_buffer_pool *pool;
  hsad_stream *failing;
  void *large;
  uint32_t *result = on_host(4);
  OK(hsad_buffer_pool_create(gpu, &pool));
  OK(hsad_stream_create(gpu, NULL, &failing));
  OK(hsad_stream_alloc(failing, pool, LARGE, &large));
  block(failing);
  OK(hsad_stream_abort(failing));
  OK(hsad_stream_free(failing, large));
  FAILS(QUEUE_FAILED, "aborted", hsad_stream_alloc(failing, pool, 4, &large));
  ASSERT(large == NULL);
  OK(hsad_stream_destroy(failing));
  use_a_temporary(stream, pool, result, 7);
  OK(hsad_stream_free(stream, on_device(LARGE)));
  ASSERT(holds(result, &(uint32_t){7}, 4));
}

int main(void) {
  set_up();
  rows_are_copied_and_checked();
  ASSERT(packets_of_a_copy_to_the_host(0) == 2 && packets_of_a_copy_to_the_host(20000) == 1);
  parts_of_an_arena_have_their_own_bounds_and_outlive_it();
  an_allocation_is_split_or_adopted_unless_a_graph_holds_it();
  a_stalled_stream_reuses_one_block_with_no_packets_for_that();
  a_block_that_another_stream_still_uses_is_waited_for();
  a_pool_gives_way_and_outlasts_a_failure();
  return 0;
}
