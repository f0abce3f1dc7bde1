#include "rig.h"

static void kernels_describe_themselves(void) {
  hsad_kernel_info info = {.struct_size = sizeof info};
  size_t offset, bytes, count = 0;
  const char *name;
  OK(hsad_kernel_get_info(kernel("add"), &info));
  ASSERT(!strcmp(info.name, "add") && info.arg_count == 2 && info.has_metadata == 1);
  ASSERT(info.max_group_size == 256 && info.wavefront_size == 64);
  OK(hsad_kernel_arg(kernel("add"), 1, &offset, &bytes));
  ASSERT(offset == 8 && bytes == 4);
  FAILS(INVALID_INPUT, "no argument 2", hsad_kernel_arg(kernel("add"), 2, &offset, &bytes));
  while (hsad_module_kernel_name(module, count, &name) == HSAD_OK) kernel(name), count++;
  ASSERT(count == 8);
}

static void every_field_of_a_grid_reaches_the_kernel(void) {
  uint32_t *out = on_host(40), first = 48, second = 16;
  void *args[] = {&out, &first, &second};
  hsad_grid grid = {.struct_size = sizeof grid,
                    .dimensions = 3,
                    .groups = {2, 3, 4},
                    .group_size = {5, 2, 3},
                    .lds_bytes = 1000,
                    .stack_bytes = 64,
                    .offset = {9}};
  hsad_prepared *prepared;
  OK(hsad_prepare(stream, kernel("geometry"), &grid, args, 3, &prepared));
  OK(hsad_submit(stream, prepared, NULL));
  OK(hsad_stream_synchronize(stream));
  ASSERT(out[0] >> 16 == 3);
  ASSERT(!memcmp(out + 1, (uint32_t[]){5 | 2 << 16, 3, 10, 6, 12, 64, 1064, 9, 48}, 36));

  first = 96;
  OK(hsad_prepared_set_arg(prepared, 1, &first, sizeof first));
  OK(hsad_prepared_set_grid(prepared, LINE(7)));
  OK(hsad_submit(stream, prepared, NULL));
  OK(hsad_stream_synchronize(stream));
  ASSERT(out[0] >> 16 == 1 && out[3] == 7 && out[9] == 96);
}

// hsad_launch reads each of these with code of its own.
static void a_launch_takes_each_kind_of_grid(void) {
  uint32_t *out = on_host(40), none = 0;
  // The dimensions, group size, items, scratch, LDS and offset that the kernel should see.
  struct {
    hsad_grid grid;
    uint32_t seen[9];
  } cases[] = {
      {{.dimensions = 1, .groups = {3}, .group_size = {5}, .lds_bytes = 8}, {1, 5 | 1 << 16, 1, 15, 1, 1, 0, 8}},
      {{.dimensions = 2, .items = {10, 6}, .group_size = {5, 2}}, {2, 5 | 2 << 16, 1, 10, 6, 1}},
      {{.dimensions = 3, .groups = {2, 3, 4}, .group_size = {5, 2, 3}}, {3, 5 | 2 << 16, 3, 10, 6, 12}},
      {{.dimensions = 1, .items = {2}, .group_size = {1}, .stack_bytes = 64}, {1, 1 | 1 << 16, 1, 2, 1, 1, 64}},
      {{.dimensions = 1, .items = {2}, .group_size = {1}, .offset = {9}}, {1, 1 | 1 << 16, 1, 2, 1, 1, 0, 0, 9}},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    cases[i].grid.struct_size = sizeof(hsad_grid);
    OK(hsad_launch(stream, kernel("geometry"), &cases[i].grid, (void *[]){&out, &none, &none}, 3, NULL));
    OK(hsad_stream_synchronize(stream));
    out[0] >>= 16;
    ASSERT(!memcmp(out, cases[i].seen, sizeof cases[i].seen));
  }
}

static void bad_launches_say_why(void) {
  hsad_kernel *add = kernel("add");
  uint32_t *values = on_host(4), amount = 1;
  void *args[] = {&values, &amount};
  hsad_event *event = (hsad_event *)add;
  FAILS(ARGUMENTS, "cannot launch add", hsad_launch(stream, add, LINE(1), args, 1, &event));
  ASSERT(event == NULL);
  FAILS(ARGUMENTS, "is null", hsad_launch(stream, add, LINE(1), (void *[]){&values, NULL}, 2, NULL));
  FAILS(ARGUMENTS, "take 12 bytes", hsad_launch_packed(stream, add, LINE(1), args, 8, NULL));
#define BAD_GRID(words, ...)                                                                   \
  FAILS(GRID, words, hsad_launch(stream, add, &(hsad_grid){.struct_size = sizeof(hsad_grid), __VA_ARGS__}, args, 2, NULL))
  BAD_GRID("0 dimensions", .groups = {1}, .group_size = {1});
  BAD_GRID("is empty", .dimensions = 2, .groups = {1, 0}, .group_size = {1, 1});
  BAD_GRID("both", .dimensions = 1, .groups = {1}, .items = {1}, .group_size = {1});
  BAD_GRID("past its 1", .dimensions = 1, .groups = {1, 2}, .group_size = {1});
  BAD_GRID("limit", .dimensions = 1, .groups = {SIZE_MAX}, .group_size = {2});
  BAD_GRID("LDS", .dimensions = 1, .groups = {1}, .group_size = {1}, .lds_bytes = 1ul << 32);

  hsad_prepared *prepared;
  OK(hsad_prepare(stream, add, LINE(1), args, 2, &prepared));
  FAILS(ARGUMENTS, "no argument 2", hsad_prepared_set_arg(prepared, 2, &amount, 4));
  FAILS(ARGUMENTS, "argument 0", hsad_prepared_set_arg(prepared, 0, &amount, 4));
  FAILS(ARGUMENTS, "argument 1", hsad_prepared_set_arg(prepared, 1, &values, 8));
  OK(hsad_submit(stream, prepared, NULL));
  OK(hsad_stream_synchronize(stream));
  ASSERT(*values == 1);
}

static void a_patch_spares_what_is_in_flight_and_handles_go_in_any_order(void) {
  hsad_module *own;
  hsad_kernel *add;
  hsad_prepared *prepared;
  hsad_event *timed;
  OK(hsad_module_load(gpu, getenv("KERNELS"), &own));
  OK(hsad_module_kernel(own, "add", &add));
  OK(hsad_module_destroy(own));
  uint32_t *values = on_host(4), *flag = block(stream), amount = 1;
  OK(hsad_prepare(stream, add, LINE(1), (void *[]){&values, &amount}, 2, &prepared));
  OK(hsad_kernel_destroy(add));
  OK(hsad_submit(stream, prepared, NULL));
  amount = 10;
  OK(hsad_prepared_set_arg(prepared, 1, &amount, sizeof amount));
  OK(hsad_submit(stream, prepared, &timed));
  OK(hsad_prepared_destroy(prepared));
  uint64_t start, end;
  FAILS(INVALID_INPUT, "not completed", hsad_event_timing(timed, &start, &end));
  release(flag);
  OK(hsad_event_synchronize(timed));
  OK(hsad_event_timing(timed, &start, &end));
  ASSERT(*values == 11 && start > 0 && end > start);
}

static void a_graph_follows_its_dependencies(void) {
  uint32_t *a = on_host(8), *b = on_host(8), *c = on_host(8), one = 1, *a_to_c[] = {c, a};
  size_t first, second, last = 0, none[1];
  hsad_graph *graph;
  OK(hsad_graph_create(stream, &graph));
  OK(hsad_graph_add(graph, kernel("add"), LINE(2), (void *[]){&a, &one}, 2, NULL, 0, &first));
  OK(hsad_graph_add(graph, kernel("add"), LINE(1), (void *[]){&b, &one}, 2, none, 0, &second));
  OK(hsad_graph_add_packed(graph, kernel("move"), LINE(2), a_to_c, 16, &last, 1, &last));
  ASSERT(first == 0 && second == 1 && last == 2);
  FAILS(INVALID_INPUT, "no node 3", hsad_graph_add(graph, kernel("nothing"), LINE(1), NULL, 0, (size_t[]){3}, 1, NULL));
  FAILS(INVALID_INPUT, "not built", hsad_replay(stream, graph));
  OK(hsad_graph_build(graph));
  FAILS(INVALID_INPUT, "built already", hsad_graph_build(graph));
  FAILS(INVALID_INPUT, "built already", hsad_graph_add(graph, kernel("nothing"), LINE(1), NULL, 0, NULL, 0, NULL));
  FAILS(INVALID_INPUT, "no node 3", hsad_graph_set_grid(graph, 3, LINE(1)));
  OK(hsad_replay(stream, graph));
  OK(hsad_graph_set_grid(graph, second, LINE(2)));
  OK(hsad_replay(stream, graph));
  OK(hsad_graph_destroy(graph));
  OK(hsad_stream_synchronize(stream));
  ASSERT(b[0] == 2 && b[1] == 1 && c[0] == 2 && c[1] == 2);
}

static void variables_are_read_written_and_passed(void) {
  uint32_t value = 40, one = 1;
  void *address;
  size_t bytes;
  OK(hsad_module_write(module, "counter", &value, sizeof value));
  OK(hsad_module_variable(module, "counter", &address, &bytes));
  OK(hsad_launch(stream, kernel("count"), LINE(1), NULL, 0, NULL));
  OK(hsad_launch(stream, kernel("add"), LINE(1), (void *[]){&address, &one}, 2, NULL));
  OK(hsad_module_read(module, "counter", &value, bytes));
  ASSERT(value == 42);
  FAILS(INVALID_INPUT, "4 bytes", hsad_module_read(module, "counter", &value, 2));
}

static void a_kernel_without_metadata_takes_a_packed_buffer(const char *path) {
  const char *name;
  OK(hsad_module_load(gpu, path, &module));
  OK(hsad_module_kernel_name(module, 0, &name));
  uint32_t *first = on_host(4), *second = on_host(4);
  hsad_prepared *prepared;
  FAILS(ARGUMENTS, "no metadata", hsad_prepare(stream, kernel(name), LINE(1), (void *[]){&first}, 1, &prepared));
  OK(hsad_prepare_packed(stream, kernel(name), LINE(1), &first, sizeof first, &prepared));
  OK(hsad_submit(stream, prepared, NULL));
  OK(hsad_prepared_set_arg(prepared, 0, &second, sizeof second));
  OK(hsad_submit(stream, prepared, NULL));
  OK(hsad_stream_synchronize(stream));
  ASSERT(*first != 0 && *second == *first);
}

int main(int argc, char **argv) {
  ASSERT(argc == 2);
  set_up();
  kernels_describe_themselves();
  every_field_of_a_grid_reaches_the_kernel();
  a_launch_takes_each_kind_of_grid();
  bad_launches_say_why();
  a_patch_spares_what_is_in_flight_and_handles_go_in_any_order();
  a_graph_follows_its_dependencies();
  variables_are_read_written_and_passed();
  a_kernel_without_metadata_takes_a_packed_buffer(argv[1]);
  return 0;
}
