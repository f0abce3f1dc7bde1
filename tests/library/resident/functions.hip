// The tests see which fences a call pays for: each adds to a word of its own kind.
__attribute__((device)) unsigned system_fences[2];
#define __builtin_amdgcn_fence(order, scope)                                                  \
  (__builtin_amdgcn_fence(order, scope),                                                      \
   sizeof scope == 1 && __builtin_amdgcn_workitem_id_x() == 0                                 \
       ? __atomic_fetch_add(&system_fences[order == __ATOMIC_RELEASE], 1, __ATOMIC_RELAXED) : 0)
#pragma clang diagnostic ignored "-Wunused-value"
#include <hsad_resident.h>

using hsad::item;

__device__ unsigned state;
__attribute__((constant)) unsigned factor = 3;

struct Pair { unsigned acquires, releases; };
__device__ Pair fences() {
  return {__atomic_load_n(&system_fences[0], __ATOMIC_RELAXED), __atomic_load_n(&system_fences[1], __ATOMIC_RELAXED)};
}

// The result depends on every call so far, on their order and on each one's argument.
__device__ unsigned fold(unsigned value) { return item() == 0 ? state = state * 31 + value : 0; }
__device__ unsigned fold_on_group(unsigned value) { return fold(value); }
__device__ unsigned fold_on_grid(unsigned value) {
  if (hsad::group() == hsad::groups() - 1) fold(value);
  hsad::sync_grid();
  return state;
}

__device__ unsigned scaled(unsigned value) { return value * factor; }
__device__ void add(unsigned *out, const unsigned *in, unsigned amount) { out[item()] = in[item()] + amount; }
__device__ unsigned first_of(const unsigned *values) { return values[0]; }

__device__ unsigned long total(unsigned long *partial, const unsigned *values, unsigned n) {
  __shared__ unsigned long sum;
  if (item() == 0) sum = 0;
  hsad::sync_group();
  for (unsigned i = hsad::group() * hsad::group_size() + item(); i < n; i += hsad::groups() * hsad::group_size())
    __atomic_fetch_add(&sum, values[i], __ATOMIC_RELAXED);
  hsad::sync_group();
  if (item() == 0) partial[hsad::group()] = sum;
  hsad::sync_grid();
  unsigned long all = 0;
  for (unsigned group = 0; group < hsad::groups(); group++) all += partial[group];
  return all;
}

__device__ void count(unsigned *counter) { __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }
__device__ void count_wave(unsigned *counter) { count(counter); }
__device__ void count_grid(unsigned *counter) { count(counter); }

struct Seven { unsigned words[7]; };
__device__ Seven mixed(bool flag, double x, signed char small, short half, float y, unsigned long wide) {
  return {{flag, unsigned(x), unsigned(small), unsigned(half), unsigned(y), unsigned(wide), unsigned(wide >> 32)}};
}

struct Block { unsigned words[200]; };
__device__ unsigned ends(Block block) { return block.words[0] * 1000 + block.words[199]; }
__device__ unsigned ends_on_grid(unsigned *out, Block block) { return out[hsad::group()] = ends(block); }

template <class T, int kTimes> __device__ T times(T value) { return value * kTimes; }

__device__ void trap() { __builtin_trap(); }
__device__ void trap_writing(unsigned *) { __builtin_trap(); }
__device__ void store_at(unsigned *out, unsigned long index) { out[index] = 1; }
// Runs until the host sets the flag.
__device__ void await(const unsigned *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_RELAXED)) __builtin_amdgcn_s_sleep(8);
}

HSAD_RESIDENT(worker, hsad::on_wave(fences), hsad::on_wave(fold), fold_on_group, hsad::on_grid(fold_on_grid),
              hsad::on_wave(scaled), add, hsad::on_wave(first_of), hsad::on_grid(total), count,
              hsad::on_wave(count_wave), hsad::on_grid(count_grid), mixed, times<float, 2>,
              hsad::on_wave(times<int, -1>), trap, hsad::on_grid(trap_writing), store_at, await)
HSAD_RESIDENT(long_requests, hsad::on_wave(ends), hsad::on_grid(ends_on_grid))

extern "C" __attribute__((global)) void ordinary() {}
