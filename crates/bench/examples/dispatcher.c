// cc -O2 -shared -fPIC dispatcher.c -lhsa-runtime64 -o libmine.so
// hsa-dispatch bench --quick --dispatcher libmine.so
#include <hsa/hsa.h>
#include <hsad_bench.h>
#include <stdlib.h>
#include <string.h>

typedef struct { const hsad_bench_work *work; hsa_queue_t *queue; hsa_signal_t done; } mine;

static void submit(mine *m, const uint32_t packet[16]) {
  uint64_t id = hsa_queue_load_write_index_relaxed(m->queue);
  while (id - hsa_queue_load_read_index_scacquire(m->queue) >= m->queue->size) {}
  uint32_t *slot = (uint32_t *)m->queue->base_address + 16 * (id & (m->queue->size - 1));
  memcpy(slot + 1, packet + 1, 60);
  __atomic_store_n(slot, packet[0], __ATOMIC_RELEASE);
  hsa_queue_store_write_index_screlease(m->queue, id + 1);
  hsa_signal_store_screlease(m->queue->doorbell_signal, id);
}

const char *hsad_bench_open(const hsad_bench_work *work, void **state) {
  mine *m = *state = malloc(sizeof *m);
  if (!m || hsa_signal_create(0, 0, NULL, &m->done)) return "no signal";
  m->work = work;
  if (hsa_queue_create((hsa_agent_t){work->agent}, work->queue_size, HSA_QUEUE_TYPE_SINGLE, NULL, NULL,
                       UINT32_MAX, UINT32_MAX, &m->queue)) return "no queue";
  return hsad_bench_finish(m);  // Its barrier packet acquires the arguments.
}

const char *hsad_bench_enqueue(void *state, uint32_t count) {
  while (count--) submit(state, ((mine *)state)->work->packet);
  return NULL;
}

const char *hsad_bench_finish(void *state) {
  mine *m = state;
  uint32_t barrier[16] = {HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER |
                          HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                          HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE};
  memcpy(barrier + 14, &m->done, sizeof m->done);
  hsa_signal_store_relaxed(m->done, 1);
  submit(m, barrier);
  while (hsa_signal_load_scacquire(m->done)) {}
  return NULL;
}

// The packet and the queue's size are taken as they come, but the wait always spins.
bool hsad_bench_follows(const char *factor) { return strcmp(factor, "wait-mode") != 0; }

void hsad_bench_close(void *state) {
  hsa_queue_destroy(((mine *)state)->queue);
  hsa_signal_destroy(((mine *)state)->done);
  free(state);
}
