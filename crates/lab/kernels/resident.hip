// The kernels of the paths `resident` and `echo`, and of `selftest --check resident`.
// `cargo xtask kernels` compiles them into resident.hsaco.
#define HSAD_RESIDENT_MAX_GROUP_SIZE 256
#include "../../hsa-dispatch/include/hsad_resident.h"

using hsad::Word;

// As the kernels of these names in bench.hip.
__device__ void tally(Word *total, const unsigned *input, unsigned step) {
  if (hsad::item() == 0) __hip_atomic_fetch_add(total, step ? step : *input, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
__device__ void link(Word *total, const unsigned *input, unsigned step) {
  if (hsad::item() == 0) *total += step ? step : *input;
}

// Reads what another group wrote in the call before, and returns what the last group wrote in this
// one. Calls do not commute, so a stale cache or a wrong order changes the result.
__device__ unsigned mirror(const unsigned *from, unsigned *to, unsigned step) {
  unsigned i = hsad::group() * hsad::group_size() + hsad::item(), last = hsad::groups() * hsad::group_size() - 1;
  to[i] = from[last - i] * 31 + step;
  hsad::sync_grid();
  return to[last];
}

HSAD_RESIDENT(worker, hsad::on_wave(tally), hsad::on_wave(link), hsad::on_grid(mirror))

// Sends back each new value of the request, until it is 0 or none has come for `patience` ticks.
extern "C" __attribute__((global)) void echo(Word *total, Word *words, Word patience) {
  using namespace hsad::chip;
  Word *request = words, *answer = words + 32, seen = 0, count = 0;
  for (;; count++) {
    Word value, since = 0;
    for (unsigned polls = 1; (value = load_system(request)) == seen && value != 0; polls++) {
      pause();
      if (polls % 1024 != 0) continue;
      if (since == 0) since = ticks();
      if (ticks() - since > patience) break;
    }
    if (value == seen || value == 0) break;
    store_system(answer, seen = value);
    // As long as the resident kernel takes from an answer to its next poll.
    pause_for_host(), pause_for_host(), __builtin_amdgcn_s_sleep(4);
  }
  // The first value only showed that the kernel had started.
  if (count != 0) *total += count - 1;
}
