// The baselines c-api and c-inline: the usual HSA dispatch loop, with no checks and no tracking.
//
// Both do the same steps: reserve a slot, wait for room, write the arguments and the packet,
// publish the header, ring. c-api calls the runtime for the atomics, and c-inline does them itself.
// c.rs creates the queue and fills in `struct lab_loop`, so this file needs no ROCm headers.

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

// HSA_SIGNAL_CONDITION_LT and HSA_WAIT_STATE_ACTIVE.
enum { LESS_THAN = 2, ACTIVE = 1 };
// The bytes that hold two pointers and an integer.
enum { THREE_ARGUMENTS = 24 };

struct packet {
  _Atomic uint32_t first_word;
  uint32_t body[9];
  void *kernargs;
  uint64_t reserved;
  uint64_t completion_signal;
};

struct lab_loop {
  void *queue;
  struct packet *ring;
  uint64_t ring_size;
  // Twice as many slots as the ring, because the read index may pass a kernel that is running.
  char *kernargs;
  uint64_t kernarg_stride;
  const char *arguments;
  uint64_t argument_bytes;
  // Bytes 4 to 39 of the dispatch packet: sizes and kernel.
  uint32_t body[9];
  // The first word of a launch, of a launch that is waited for, and of a barrier packet.
  uint32_t plain, signalling, barrier;
  uint64_t doorbell_signal, done_signal;

  uint64_t (*add_write_index)(void *queue, uint64_t count);
  uint64_t (*load_read_index)(void *queue);
  void (*store_release)(uint64_t signal, int64_t value);
  void (*store_silently)(uint64_t signal, int64_t value);
  int64_t (*wait)(uint64_t signal, uint32_t condition, int64_t value, uint64_t timeout, uint32_t state);

  _Atomic uint64_t *write_index, *read_index, *doorbell;
  _Atomic int64_t *done;
};

INLINE uint64_t reserve(const struct lab_loop *loop, bool api) {
  uint64_t id = api ? loop->add_write_index(loop->queue, 1)
                    : atomic_fetch_add_explicit(loop->write_index, 1, memory_order_relaxed);
  for (;;) {
    uint64_t read = api ? loop->load_read_index(loop->queue)
                        : atomic_load_explicit(loop->read_index, memory_order_acquire);
    if (__builtin_expect(id - read < loop->ring_size, 1)) return id;
  }
}

INLINE void publish(const struct lab_loop *loop, bool api, struct packet *packet, uint32_t first_word,
                    uint64_t id) {
  atomic_store_explicit(&packet->first_word, first_word, memory_order_release);
  if (api)
    loop->store_release(loop->doorbell_signal, (int64_t)id);
  else
    atomic_store_explicit(loop->doorbell, id, memory_order_release);
}

INLINE void launch(const struct lab_loop *loop, bool api, uint64_t argument_bytes, bool signalling) {
  uint64_t id = reserve(loop, api);
  char *kernargs = loop->kernargs + (id & (2 * loop->ring_size - 1)) * loop->kernarg_stride;
  struct packet *packet = &loop->ring[id & (loop->ring_size - 1)];
  memcpy(kernargs, loop->arguments, argument_bytes);
  memcpy(packet->body, loop->body, sizeof packet->body);
  packet->kernargs = kernargs;
  packet->reserved = 0;
  packet->completion_signal = signalling ? loop->done_signal : 0;
  publish(loop, api, packet, signalling ? loop->signalling : loop->plain, id);
}

INLINE void launch_many(const struct lab_loop *loop, bool api, uint32_t count, bool signalling) {
  // A program knows the size of its arguments, so the usual size is a constant here too.
  if (loop->argument_bytes <= THREE_ARGUMENTS)
    while (count--) launch(loop, api, THREE_ARGUMENTS, signalling);
  else
    while (count--) launch(loop, api, loop->argument_bytes, signalling);
}

INLINE void arm(const struct lab_loop *loop, bool api) {
  if (api)
    loop->store_silently(loop->done_signal, 1);
  else
    atomic_store_explicit(loop->done, 1, memory_order_relaxed);
}

INLINE void wait(const struct lab_loop *loop, bool api) {
  if (api)
    while (loop->wait(loop->done_signal, LESS_THAN, 1, UINT64_MAX, ACTIVE) >= 1) {}
  else
    while (atomic_load_explicit(loop->done, memory_order_acquire) >= 1) {}
}

INLINE void run(const struct lab_loop *loop, bool api, uint32_t count) {
  launch_many(loop, api, count - 1, false);
  arm(loop, api);
  launch_many(loop, api, 1, true);
  wait(loop, api);
}

// Queues `count` launches.
void lab_enqueue(const struct lab_loop *restrict loop, bool api, uint32_t count) {
  if (api)
    launch_many(loop, true, count, false);
  else
    launch_many(loop, false, count, false);
}

// Queues `count` launches, at least one, and spins until the last has completed.
void lab_run(const struct lab_loop *restrict loop, bool api, uint32_t count) {
  if (api)
    run(loop, true, count);
  else
    run(loop, false, count);
}

// Queues a barrier packet that completes the signal after all earlier work.
void lab_fence(const struct lab_loop *restrict loop, bool api) {
  arm(loop, api);
  uint64_t id = reserve(loop, api);
  struct packet *packet = &loop->ring[id & (loop->ring_size - 1)];
  memset(packet->body, 0, sizeof packet->body);
  packet->kernargs = 0;
  packet->reserved = 0;
  packet->completion_signal = loop->done_signal;
  publish(loop, api, packet, loop->barrier, id);
}
