// Resident kernels, with the functions of resident.hip.
#include "rig.h"

enum { MIX, ADD_ONE, BLOCK, TRAP, ITEMS = 128 };

int main(void) {
  set_up();
  hsad_module *code;
  hsad_resident *worker, *other;
  OK(hsad_module_load(gpu, getenv("RESIDENT"), &code));
  hsad_resident_options options = {.struct_size = sizeof options, .groups = 2, .group_size = 64, .capacity = 20};
  OK(hsad_resident_create(code, "worker", &options, &worker));
  size_t function;
  OK(hsad_resident_function(worker, "add_one", &function));
  ASSERT(function == ADD_ONE);

  double x = 1.5, product;
  hsad_ticket tickets[20];
  for (int n = 0; n < 20; n++) OK(hsad_resident_post(worker, MIX, (void *[]){&x, &n}, 2, &tickets[n]));
  for (int n = 19; n >= 0; n--) {
    OK(hsad_resident_wait(worker, &tickets[n], &product, sizeof product));
    ASSERT(product == 1.5 * n);
  }

  // The host uses its memory right before and after a call.
  uint32_t *shared = on_host(ITEMS * sizeof *shared), first;
  shared[0] = 6, shared[ITEMS - 1] = 40;
  OK(hsad_resident_call(worker, ADD_ONE, (void *[]){&shared}, 1, &first, sizeof first));
  ASSERT(first == 7 && shared[ITEMS - 1] == 41);

  // From a stream and back by events, with the memory freed in flight.
  uint32_t *values = on_device(ITEMS * sizeof *values), *flag = block(stream), nine = 9;
  hsad_event *filled, *called;
  bool done;
  OK(hsad_fill(stream, values, ITEMS, &nine, sizeof nine));
  OK(hsad_stream_record(stream, &filled));
  OK(hsad_resident_wait_event(worker, filled));
  OK(hsad_resident_post(worker, ADD_ONE, (void *[]){&values}, 1, &tickets[0]));
  OK(hsad_resident_record(worker, &called));
  OK(hsad_stream_wait(stream, called));
  OK(hsad_copy(stream, shared, values, ITEMS * sizeof *values));
  OK(hsad_free(values));
  OK(hsad_resident_query(worker, &tickets[0], &done));
  ASSERT(!done);
  release(flag);
  OK(hsad_stream_synchronize(stream));
  ASSERT(shared[0] == 10 && shared[ITEMS - 1] == 10);
  OK(hsad_resident_synchronize(worker));
  OK(hsad_resident_stop(worker));

  FAILS(NOT_FOUND, "it has mix, add_one", hsad_resident_function(worker, "mixx", &function));
  FAILS(NOT_FOUND, "not a resident kernel", hsad_resident_create(module, "nothing", NULL, &other));
  FAILS(INVALID_INPUT, "no function 4", hsad_resident_post(worker, 4, NULL, 0, NULL));
  FAILS(ARGUMENTS, "takes 2 arguments", hsad_resident_post(worker, MIX, (void *[]){&x}, 1, NULL));
  FAILS(ARGUMENTS, "8 bytes, not 4", hsad_resident_wait(worker, &tickets[19], &first, sizeof first));
  tickets[1].opaque[0] += 1000;
  FAILS(INVALID_INPUT, "ticket", hsad_resident_query(worker, &tickets[1], &done));
  OK(hsad_resident_max_groups(code, "worker", &options, &options.groups));
  options.groups++;
  FAILS(GRID, "cannot stay resident", hsad_resident_create(code, "worker", &options, &other));
  options.flags = 2;
  FAILS(INVALID_INPUT, "flags", hsad_resident_create(code, "worker", &options, &other));

  OK(hsad_resident_create(code, "worker", NULL, &other));
  OK(hsad_module_destroy(code));
  flag = on_host(sizeof *flag);
  OK(hsad_resident_post(other, BLOCK, (void *[]){&flag}, 1, &tickets[0]));
  FAILS(TIMEOUT, "block in worker", hsad_resident_wait_for(other, &tickets[0], NULL, 0, 1000000));
  OK(hsad_resident_abort(other));
  FAILS(QUEUE_FAILED, "aborted", hsad_resident_wait(other, &tickets[0], NULL, 0));
  OK(hsad_resident_destroy(other));
  FAILS(QUEUE_FAILED, "trap in worker", hsad_resident_call(worker, TRAP, NULL, 0, NULL, 0));
  OK(hsad_resident_destroy(worker));
  return 0;
}
