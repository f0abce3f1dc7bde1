// The benchmark's kernels. Each leaves a count of its executions in its first buffer.
// `cargo xtask kernels` compiles them into bench.hsaco, as version 4, the newest that HIP 5.2 loads.

#define KERNEL extern "C" __attribute__((global)) void

typedef unsigned int u32;
typedef unsigned long u64;

static inline __attribute__((device)) void add(u64 *total, u32 amount) {
  if (__builtin_amdgcn_workitem_id_x() == 0)
    __hip_atomic_fetch_add(total, amount, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// The three-argument kernel. It declares no hidden arguments, and `step` is never 0.
KERNEL tally(u64 *total, const u32 *input, u32 step) { add(total, step ? step : *input); }

// Without an atomic, two launches that overlap lose a count. So the total also proves the order.
KERNEL link(u64 *total, const u32 *input, u32 step) {
  if (__builtin_amdgcn_workitem_id_x() == 0) *total += step ? step : *input;
}

// Stands in for the kernel of v5.hip where HIP cannot load that.
KERNEL saxpy(u32 n, float a, const float *x, float *y) {
  u32 first = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  for (u32 i = first; i < n; i += __builtin_amdgcn_grid_size_x()) y[i] += a * x[i];
}

// Kernels whose segment has this many bytes. They add its last word.
#define PADDED(bytes)                                     \
  struct Words##bytes { u32 word[(bytes - 8) / 4]; };     \
  KERNEL padded_##bytes(u64 *total, Words##bytes words) { \
    add(total, words.word[(bytes - 8) / 4 - 1]);          \
  }

PADDED(64)
PADDED(256)
PADDED(1024)
PADDED(4096)
