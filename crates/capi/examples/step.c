// Records a step with its copies once, and then changes one param for each replay. Row `position` of a
// table gets `position` times a vector, and the row goes to the host. All device memory is one arena.
//
//   cc step.c $(pkg-config --cflags --libs hsa-dispatch) -o step
//   HSA_DISPATCH_DEVICE=auto ./step saxpy.hsaco
#include <hsad.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 8, WIDTH = 256, ROW_BYTES = WIDTH * sizeof(float) };

static void check(hsad_status status) {
  if (status == HSAD_OK) return;
  fprintf(stderr, "%s\n", hsad_last_error());
  exit(1);
}

static void to_float(const void *position, void *result, void *user) {
  (void)user;
  *(float *)result = (float)*(const uint32_t *)position;
}

int main(int argc, char **argv) {
  if (argc != 2) return fprintf(stderr, "usage: %s saxpy.hsaco\n", argv[0]), 2;
  const hsad_gpu *gpu;
  hsad_module *module;
  hsad_kernel *saxpy;
  hsad_stream *stream;
  hsad_arena *arena;
  void *x, *table, *results;
  check(hsad_gpu_get(0, &gpu));
  check(hsad_module_load(gpu, argv[1], &module));
  check(hsad_module_kernel(module, "saxpy", &saxpy));
  check(hsad_stream_create(gpu, NULL, &stream));
  check(hsad_arena_create(gpu, (ROWS + 1) * ROW_BYTES, &arena));
  check(hsad_arena_take(arena, ROW_BYTES, &x));
  check(hsad_arena_take(arena, ROWS * ROW_BYTES, &table));
  check(hsad_alloc_host(gpu, ROWS * ROW_BYTES, &results));

  hsad_graph *graph;
  size_t position, factor, node;
  uint32_t first = 0, n = WIDTH;
  check(hsad_graph_create(stream, &graph));
  check(hsad_graph_derive_edges(graph));
  check(hsad_graph_param(graph, HSAD_PARAM_VALUE, &first, sizeof first, &position));
  check(hsad_graph_map(graph, position, HSAD_PARAM_VALUE, sizeof(float), to_float, NULL, &factor));

  // The two fills touch different allocations, so they may overlap.
  hsad_place vector = {sizeof vector, x, 0, 0};
  hsad_place row = {sizeof row, table, position, ROW_BYTES};
  hsad_place result = {sizeof result, results, position, ROW_BYTES};
  float zero = 0, two = 2;
  check(hsad_graph_add_fill(graph, &vector, WIDTH, &two, sizeof two, NULL));
  check(hsad_graph_add_fill(graph, &row, WIDTH, &zero, sizeof zero, NULL));

  void *args[] = {&zero, &x, &table, &n};
  const void *reads[] = {x}, *writes[] = {table};
  hsad_grid grid = {.struct_size = sizeof grid, .dimensions = 1, .items = {WIDTH}, .group_size = {64}};
  check(hsad_graph_add(graph, saxpy, &grid, args, 4, NULL, 0, &node));
  check(hsad_graph_bind_arg(graph, node, 0, factor));
  check(hsad_graph_bind_place(graph, node, 2, &row, ROW_BYTES));
  check(hsad_graph_declare(graph, node, reads, 1, writes, 1));
  check(hsad_graph_add_copy(graph, &result, &row, ROW_BYTES, NULL));
  check(hsad_graph_build(graph));

  for (uint32_t at = 0; at < ROWS; at++) {
    check(hsad_graph_set(graph, position, &at, sizeof at));
    check(hsad_replay(stream, graph));
  }
  check(hsad_stream_synchronize(stream));

  int right = 0;
  for (int i = 0; i < ROWS * WIDTH; i++) right += ((float *)results)[i] == 2 * (i / WIDTH);
  printf("%d of %d values are right\n", right, ROWS * WIDTH);

  check(hsad_graph_destroy(graph));
  check(hsad_free(x));
  check(hsad_free(table));
  check(hsad_free(results));
  check(hsad_arena_destroy(arena));
  check(hsad_stream_destroy(stream));
  check(hsad_kernel_destroy(saxpy));
  check(hsad_module_destroy(module));
  return right != ROWS * WIDTH;
}
