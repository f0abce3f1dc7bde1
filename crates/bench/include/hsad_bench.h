// What a shared library exports so that `hsa-dispatch bench --dispatcher FILE` can measure it.
//
// The HSA runtime is running when the library is loaded. All calls come from one thread, and
// several states may be open at once. A function returns NULL, or a message that says why it
// failed and lives until the next call.
#ifndef HSAD_BENCH_H
#define HSAD_BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The launch to repeat. It and all that it names live until `hsad_bench_close` returns.
typedef struct hsad_bench_work {
  // Later versions may add fields at the end.
  size_t struct_size;
  // The libhsa-runtime64 that is running. A library that is linked with any other gets this one.
  const char *runtime_path;
  // The handles of the GPU, and of a memory pool for kernel arguments.
  uint64_t agent;
  uint64_t kernarg_pool;
  // An hsa_kernel_dispatch_packet_t that is ready to be copied into a queue. Its header has the
  // barrier bit and fences of the case, and it has no completion signal. Its kernel is loaded,
  // and its arguments are written; acquire them at system scope once, before the first launch.
  uint32_t packet[16];
  // The size of those arguments, with the hidden ones.
  size_t kernarg_bytes;
  // The code object and the kernel's name, for a dispatcher that loads its own.
  const void *code;
  size_t code_bytes;
  const char *kernel_name;
  // The packets in a ring.
  uint32_t queue_size;
  // How long a wait spins before it blocks: UINT64_MAX is for ever.
  uint64_t spin_ns;
} hsad_bench_work;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Makes a queue and whatever else the launches need. This is not timed.
const char *hsad_bench_open(const hsad_bench_work *work, void **state);
// Queues `count` launches, which may be more than the ring holds, and does not wait for them.
const char *hsad_bench_enqueue(void *state, uint32_t count);
// Waits until all launches have completed, and the host can see what they wrote.
const char *hsad_bench_finish(void *state);
void hsad_bench_close(void *state);

// Optional: enqueue and finish as one, where that is quicker. `count` is at least 1.
const char *hsad_bench_run(void *state, uint32_t count);
// Optional: whether it does as the work says for the factor "fence-scope", "barrier-bit",
// "kernarg-place", "wait-mode" or "queue-size". Without it, cases that set these are left out.
bool hsad_bench_follows(const char *factor);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
