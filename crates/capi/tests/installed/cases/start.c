#include "rig.h"

static void statuses_have_names(void) {
  ASSERT(!strcmp(hsad_last_error(), ""));
  ASSERT(!strcmp(hsad_status_name(HSAD_ERROR_GRID), "HSAD_ERROR_GRID"));
  for (hsad_status status = HSAD_OK; status <= HSAD_ERROR_INTERNAL; status++)
    ASSERT(!strncmp(hsad_status_name(status), "HSAD_", 5));
  ASSERT(!strcmp(hsad_status_name(-1), "unknown status"));
}

static void a_start_can_be_repeated_and_wins_over_the_environment(const char *runtime) {
  size_t count;
  ASSERT(!setenv("HSA_DISPATCH_DEVICE", "hardware", 1) && !setenv("HSA_DISPATCH_RUNTIME", "/missing/lib.so", 1));
  FAILS(INVALID_INPUT, "not a device", hsad_init("quantum", NULL));
  FAILS(NO_RUNTIME, "/missing/lib.so", hsad_init("virtual", "/missing/lib.so"));
  OK(hsad_init("virtual", runtime));
  OK(hsad_gpu_count(&count));
  ASSERT(!unsetenv("HSA_DISPATCH_DEVICE") && !unsetenv("HSA_DISPATCH_RUNTIME"));
  OK(hsad_init(NULL, NULL));
  FAILS(INVALID_INPUT, "already runs", hsad_init("hardware", NULL));
}

static void gpus_are_found_by_each_name(void) {
  size_t count;
  const hsad_gpu *second, *found;
  OK(hsad_gpu_count(&count));
  ASSERT(count == 2);
  OK(hsad_gpu_get(1, &second));
  hsad_gpu_info info = {.struct_size = sizeof info};
  OK(hsad_gpu_get_info(second, &info));
  ASSERT(!strcmp(info.target, "gfx90a") && info.is_virtual == 1 && info.wavefront_size == 64);
  ASSERT(info.memory_bytes == 128 << 20 && info.lds_bytes == 65536 && info.max_group_size == 1024);
  const char *names[] = {"1", info.uuid, info.pci_address};
  for (int i = 0; i < 3; i++) ASSERT(hsad_gpu_find(names[i], &found) == HSAD_OK && found == second);
  FAILS(NO_GPU, "no GPU 2", hsad_gpu_get(2, &found));
  ASSERT(found == NULL);
}

static void structs_of_a_later_version_are_understood(void) {
  struct {
    hsad_gpu_info info;
    uint64_t later;
  } output = {{.struct_size = sizeof output}, 77};
  OK(hsad_gpu_get_info(gpu, &output.info));
  ASSERT(output.info.struct_size == sizeof output.info && output.later == 77);
  output.info.struct_size = 0;
  FAILS(INVALID_INPUT, "struct_size", hsad_gpu_get_info(gpu, &output.info));

  struct {
    hsad_grid grid;
    uint64_t later;
  } input = {*LINE(1), 0};
  input.grid.struct_size = sizeof input;
  OK(hsad_launch(stream, kernel("nothing"), &input.grid, NULL, 0, NULL));
  input.later = 1;
  FAILS(UNSUPPORTED, "does not know", hsad_launch(stream, kernel("nothing"), &input.grid, NULL, 0, NULL));
}

// As a packed struct of the caller's, or a Python buffer, can make them.
static void misaligned_structs_work_and_misaligned_handles_and_arrays_are_refused(void) {
  _Alignas(8) char bytes[1 + sizeof(hsad_grid)];
  void *odd = memcpy(bytes + 1, LINE(1), sizeof(hsad_grid));
  OK(hsad_launch(stream, kernel("nothing"), odd, NULL, 0, NULL));
  FAILS(INVALID_INPUT, "not a live hsad_stream", hsad_stream_destroy(odd));
  FAILS(INVALID_INPUT, "not a live hsad_kernel", hsad_launch(stream, odd, LINE(1), NULL, 0, NULL));
  FAILS(INVALID_INPUT, "not aligned", hsad_launch(stream, kernel("add"), LINE(1), odd, 2, NULL));
  OK(hsad_gpu_get_info(gpu, odd));
  hsad_gpu_info info;
  memcpy(&info, odd, sizeof info);
  ASSERT(info.struct_size == sizeof info && !strcmp(info.target, "gfx90a"));
}

static void bad_modules_are_refused(void) {
  hsad_module *other = module;
  hsad_kernel *missing;
  FAILS(IO, "/missing.hsaco", hsad_module_load(gpu, "/missing.hsaco", &other));
  ASSERT(other == NULL);
  FAILS(CODE_OBJECT, "", hsad_module_load_bytes(gpu, "not ELF", 7, &other));
  FAILS(INVALID_INPUT, "cannot have", hsad_module_load_bytes(gpu, "", SIZE_MAX, &other));
  FAILS(NOT_FOUND, "nothin", hsad_module_kernel(module, "nothin", &missing));
  FAILS(INVALID_INPUT, "UTF-8", hsad_module_kernel(module, "\xff", &missing));
}

int main(int argc, char **argv) {
  ASSERT(argc == 2);
  statuses_have_names();
  a_start_can_be_repeated_and_wins_over_the_environment(argv[1]);
  gpus_are_found_by_each_name();
  set_up();
  structs_of_a_later_version_are_understood();
  misaligned_structs_work_and_misaligned_handles_and_arrays_are_refused();
  bad_modules_are_refused();
  OK(hsad_stream_destroy(stream));
  return 0;
}
