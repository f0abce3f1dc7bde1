// The kernels of the scenarios `operations` and `step`.
// `cargo xtask kernels` compiles them into step.hsaco, as version 4, the newest that HIP 5.2 loads.

#define KERNEL extern "C" __attribute__((global)) void

typedef unsigned int u32;
typedef unsigned long u64;

// Counts the slots that have `mark` at both ends, and wipes those ends for the next batch.
KERNEL sweep(u64 *total, u32 *slots, u32 count, u32 words, u32 mark) {
  u32 slot = __builtin_amdgcn_workitem_id_x();
  if (slot >= count) return;
  u32 *first = slots + (u64)slot * words, *last = first + words - 1;
  if (*first == mark && *last == mark) __hip_atomic_fetch_add(total, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  *first = *last = 0;
}

// Folds its input and its value into a hash, which so depends on every launch and on their order.
KERNEL mix(u64 *hash, const u64 *input, u32 value) {
  if (__builtin_amdgcn_workitem_id_x() == 0) *hash = *hash * 5 + *input * 2 + value + 1;
}
