// Graphs with copies, params, derived edges and times.
#include "rig.h"

#define AT(address, ...) (&(hsad_place){.struct_size = sizeof(hsad_place), .pointer = address, __VA_ARGS__})
#define FIXED(address) AT(address, .param = 0)

static hsad_graph *graph;

static void begin(void) { OK(hsad_graph_create(stream, &graph)); }

static size_t param(uint32_t kind, const void *value, size_t bytes) {
  size_t made;
  OK(hsad_graph_param(graph, kind, value, bytes, &made));
  return made;
}

static size_t add(void *values, uint32_t amount) {
  size_t node;
  OK(hsad_graph_add(graph, kernel("add"), LINE(1), (void *[]){&values, &amount}, 2, NULL, 0, &node));
  return node;
}

static void copies_uploads_and_fills_run_at_every_replay(void) {
  char *a = on_device(8), *b = on_device(8), *out = on_host(8), text[] = "abcd";
  size_t node;
  begin();
  OK(hsad_graph_add_fill(graph, FIXED(a + 1), 1, "xyxyxy", 6, NULL));
  OK(hsad_graph_add_upload(graph, FIXED(b), text, 4, NULL));
  OK(hsad_graph_add_copy(graph, FIXED(b + 4), FIXED(b), 4, NULL));
  OK(hsad_graph_add_copy_2d(graph, FIXED(b), 3, FIXED(a + 1), 2, 1, 3, NULL));
  OK(hsad_graph_add_copy(graph, FIXED(out), FIXED(b), 8, &node));
  ASSERT(node == 4);
  FAILS(INVALID_INPUT, "overlap", hsad_graph_add_copy(graph, FIXED(b + 3), FIXED(b), 4, NULL));
  FAILS(INVALID_INPUT, "no live allocation", hsad_graph_add_copy(graph, FIXED(text), FIXED(b), 4, NULL));
  FAILS(INVALID_INPUT, "", hsad_graph_add_copy(graph, FIXED(a + 1), FIXED(b), 8, NULL));
  FAILS(INVALID_INPUT, "is device memory", hsad_graph_add_upload(graph, FIXED(a), b, 4, NULL));
  FAILS(INVALID_INPUT, "values of 0 bytes", hsad_graph_add_fill(graph, FIXED(a), 1, "xyz", 0, NULL));
  OK(hsad_graph_build(graph));
  FAILS(INVALID_INPUT, "built already", hsad_graph_add_fill(graph, FIXED(a), 1, "x", 1, NULL));
  FAILS(INVALID_INPUT, "copy", hsad_graph_set_arg(graph, 4, 0, &a, sizeof a));
  text[1] = '?';
  OK(hsad_free(a));
  OK(hsad_free(b));
  for (int round = 0; round < 2; round++) {
    hsad_event *done;
    memset(out, 0, 8);
    uint64_t before = packets_so_far(stream);
    OK(hsad_replay_recorded(stream, graph, &done));
    ASSERT(packets_so_far(stream) - before == 5);
    OK(hsad_event_synchronize(done));
    ASSERT(!memcmp(out, "xbcxabxd", 8));
    OK(hsad_event_destroy(done));
  }
  OK(hsad_graph_destroy(graph));
}

static void line_up_to(const void *position, void *result, void *user) {
  hsad_grid *grid = result;
  grid->dimensions = *(uint32_t *)position == 2 ? *(size_t *)user : 1;
  grid->items[0] = *(uint32_t *)position + 1;
  grid->group_size[0] = 1;
}

static void tenfold(const void *position, void *result, void *user) {
  (void)user;
  *(uint32_t *)result = 10 * *(uint32_t *)position;
}

static void one_param_moves_arguments_places_and_grids(void) {
  uint32_t zeros[4] = {0}, *counts = uploaded(zeros, 16), *marks = uploaded(zeros, 16), *log = on_host(16);
  size_t dimensions = 1, grid, amount;
  begin();
  size_t position = param(HSAD_PARAM_VALUE, zeros, 4);
  OK(hsad_graph_map(graph, position, HSAD_PARAM_GRID, 0, line_up_to, &dimensions, &grid));
  OK(hsad_graph_map(graph, position, HSAD_PARAM_VALUE, 4, tenfold, NULL, &amount));
  hsad_place *mark = AT(marks, .param = position, .step = 4);
  OK(hsad_graph_bind_grid(graph, add(counts, 1), grid));
  OK(hsad_graph_add_fill_param(graph, mark, 1, position, NULL));
  size_t node = add(NULL, 0);
  OK(hsad_graph_bind_place(graph, node, 0, mark, 4));
  OK(hsad_graph_bind_arg(graph, node, 1, amount));
  OK(hsad_graph_add_copy(graph, AT(log, .param = position, .step = 4), mark, 4, NULL));
  FAILS(INVALID_INPUT, "no param 9", hsad_graph_bind_arg(graph, node, 1, 9));
  FAILS(INVALID_INPUT, "HSAD_PARAM_GRID", hsad_graph_bind_grid(graph, node, position));
  FAILS(INVALID_INPUT, "HSAD_PARAM_VALUE", hsad_graph_add_fill_param(graph, mark, 1, grid, NULL));
  FAILS(ARGUMENTS, "4 bytes", hsad_graph_bind_arg(graph, 0, 1, param(HSAD_PARAM_VALUE, zeros, 8)));
  FAILS(INVALID_INPUT, "not built", hsad_graph_set(graph, position, zeros, 4));
  OK(hsad_graph_build(graph));

  // All four are in flight at once, each with its own values.
  uint32_t *flag = block(stream);
  for (uint32_t at = 0; at < 4; at++) {
    OK(hsad_graph_set(graph, position, &at, 4));
    FAILS(INVALID_INPUT, "beyond", hsad_graph_set(graph, position, &(uint32_t){4}, 4));
    OK(hsad_replay(stream, graph));
  }
  dimensions = 7;
  FAILS(GRID, "7 dimensions", hsad_graph_set(graph, position, &(uint32_t){2}, 4));
  FAILS(INVALID_INPUT, "has 4", hsad_graph_set(graph, position, zeros, 8));
  FAILS(INVALID_INPUT, "mapped", hsad_graph_set(graph, amount, zeros, 4));
  OK(hsad_replay(stream, graph));
  release(flag);
  ASSERT(holds(counts, (uint32_t[]){5, 4, 3, 2}, 16));
  ASSERT(holds(log, (uint32_t[]){0, 11, 22, 33}, 16));
}

static void params_set_the_grid_and_both_kinds_of_lds(void) {
  uint32_t *out = on_host(40), size = 16;
  size_t node;
  begin();
  OK(hsad_graph_add(graph, kernel("geometry"), LINE(1), (void *[]){&out, &size, &size}, 3, NULL, 0, &node));
  size_t local = param(HSAD_PARAM_LOCAL, &size, 4), grid = param(HSAD_PARAM_GRID, LINE(1), 0);
  OK(hsad_graph_bind_arg(graph, node, 1, local));
  OK(hsad_graph_bind_grid(graph, node, grid));
  OK(hsad_graph_build(graph));
  hsad_grid wider = *LINE(5);
  wider.lds_bytes = 1000;
  OK(hsad_graph_set(graph, local, &(uint32_t){64}, 4));
  OK(hsad_graph_set(graph, grid, &wider, 0));
  FAILS(GRID, "LDS", hsad_graph_set(graph, local, &(uint32_t){1 << 20}, 4));
  OK(hsad_replay(stream, graph));
  OK(hsad_stream_synchronize(stream));
  ASSERT(out[3] == 5 && out[7] == 64 + 16 + 1000 && out[9] == 64);
}

// Replays the graph, and gives a 1 for each of its packets that has the barrier bit.
static const char *barrier_bits(int nodes) {
  static char bits[16];
  struct { uint64_t kind; uint16_t (*packets)[32]; uint64_t doorbell; uint32_t size; } *queue;
  OK(hsad_stream_hsa_queue(stream, (void **)&queue));
  uint32_t *flag = block(stream);
  uint64_t first = packets_so_far(stream);
  OK(hsad_replay(stream, graph));
  for (int i = 0; i < nodes; i++) bits[i] = '0' + (queue->packets[(first + i) % queue->size][0] >> 8 & 1);
  bits[nodes] = 0;
  release(flag);
  return bits;
}

static void edges_come_from_copies_and_declarations(void) {
  for (int declares = 0; declares < 2; declares++) {
    uint32_t *a = on_device(4), *b = on_device(4), *out = on_host(8);
    begin();
    OK(hsad_graph_derive_edges(graph));
    OK(hsad_graph_add_fill(graph, FIXED(a), 1, &(uint32_t){10}, 4, NULL));
    OK(hsad_graph_add_fill(graph, FIXED(b), 1, &(uint32_t){20}, 4, NULL));
    size_t nodes[] = {add(a, 1), add(b, 2)};
    OK(hsad_graph_add_copy(graph, FIXED(out), FIXED(a), 4, NULL));
    OK(hsad_graph_add_copy(graph, FIXED(out + 1), FIXED(b), 4, NULL));
    FAILS(INVALID_INPUT, "writes[1]", hsad_graph_declare(graph, nodes[0], NULL, 0, (const void *[]){b, &a}, 2));
    if (declares) {
      OK(hsad_graph_declare(graph, nodes[0], NULL, 0, (const void *[]){a}, 1));
      OK(hsad_graph_declare(graph, nodes[1], NULL, 0, (const void *[]){b}, 1));
    }
    OK(hsad_graph_build(graph));
    ASSERT(!strcmp(barrier_bits(6), declares ? "101011" : "101111"));
    ASSERT(holds(out, (uint32_t[]){11, 22}, 8));
  }
}

static void a_timed_replay_gives_each_node_its_times(void) {
  uint32_t *values = on_device(4);
  uint64_t start[3], end[3];
  hsad_event *timed, *plain;
  begin();
  OK(hsad_graph_add_fill(graph, FIXED(values), 1, &(uint32_t){1}, 4, NULL));
  add(values, 2);
  add(values, 3);
  OK(hsad_graph_build(graph));
  uint32_t *flag = block(stream);
  OK(hsad_replay_timed(stream, graph, &timed));
  OK(hsad_replay_recorded(stream, graph, &plain));
  OK(hsad_graph_destroy(graph));
  FAILS(INVALID_INPUT, "not completed", hsad_event_node_timing(timed, 0, start, end));
  release(flag);
  OK(hsad_event_synchronize(plain));
  for (int node = 0; node < 3; node++) {
    OK(hsad_event_node_timing(timed, node, start + node, end + node));
    ASSERT(start[node] > 0 && start[node] <= end[node]);
  }
  FAILS(INVALID_INPUT, "no node 3", hsad_event_node_timing(timed, 3, start, end));
  FAILS(INVALID_INPUT, "hsad_replay_timed", hsad_event_node_timing(plain, 0, start, end));
  ASSERT(holds(values, &(uint32_t){6}, 4));
}

int main(void) {
  set_up();
  copies_uploads_and_fills_run_at_every_replay();
  one_param_moves_arguments_places_and_grids();
  params_set_the_grid_and_both_kinds_of_lds();
  edges_come_from_copies_and_declarations();
  a_timed_replay_gives_each_node_its_times();
  return 0;
}
