#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "rig.h"

static void *runtime;
#define HSA(function) (__extension__(__typeof__(&function)) dlsym(runtime, #function))

static hsa_agent_t agent;

static void memory_from_a_pool_can_be_imported(void) {
  hsa_amd_memory_pool_t pool;
  char *memory;
  OK(hsad_gpu_hsa_pool(gpu, HSAD_POOL_DEVICE, &pool.handle));
  ASSERT(!HSA(hsa_amd_memory_pool_allocate)(pool, 4096, 0, (void **)&memory));
  FAILS(INVALID_INPUT, "hsad_import", hsad_fill(stream, memory, 4, "x", 1));
  OK(hsad_import(gpu, memory, 4096));
  FAILS(INVALID_INPUT, "overlaps", hsad_import(gpu, memory + 4095, 1));
  FAILS(INVALID_INPUT, "address space", hsad_import(gpu, memory + 4096, SIZE_MAX));
  OK(hsad_fill(stream, memory, 4, "x", 1));
  ASSERT(holds(memory, "xxxx", 4));
  OK(hsad_free(memory));
  ASSERT(!HSA(hsa_amd_memory_pool_free)(memory));
  FAILS(INVALID_INPUT, "HSAD_POOL_", hsad_gpu_hsa_pool(gpu, 3, &pool.handle));
}

static void a_stream_writes_to_our_queue(void) {
  hsa_queue_t *queue;
  void *reported;
  ASSERT(!HSA(hsa_queue_create)(agent, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
  hsad_stream *guest;
  hsad_stream_options options = {.struct_size = sizeof options, .hsa_queue = queue};
  OK(hsad_stream_create(gpu, &options, &guest));
  ASSERT(hsad_stream_hsa_queue(guest, &reported) == HSAD_OK && reported == queue);

  uint32_t *flag = block(guest);
  hsad_kernel *nothing = kernel("nothing");
  hsad_event *event;
  hsa_signal_t signal;
  uint64_t object;
  OK(hsad_launch(guest, nothing, LINE(1), NULL, 0, &event));
  OK(hsad_event_hsa_signal(event, &signal.handle));
  OK(hsad_kernel_hsa_object(nothing, &object));
  const hsa_kernel_dispatch_packet_t *packet = (hsa_kernel_dispatch_packet_t *)queue->base_address + 1;
  ASSERT(packet->kernel_object == object && packet->completion_signal.handle == signal.handle);
  ASSERT(HSA(hsa_signal_load_scacquire)(signal) == 1);
  release(flag);
  OK(hsad_stream_destroy(guest));
  ASSERT(HSA(hsa_signal_load_scacquire)(signal) == 0);
  ASSERT(!HSA(hsa_queue_destroy)(queue));
}

int main(void) {
  set_up();
  char name[64];
  ASSERT((runtime = hsa_library()));
  OK(hsad_gpu_hsa_agent(gpu, &agent.handle));
  ASSERT(!HSA(hsa_agent_get_info)(agent, HSA_AGENT_INFO_NAME, name) && !strcmp(name, "gfx90a"));
  memory_from_a_pool_can_be_imported();
  a_stream_writes_to_our_queue();
  return 0;
}
