#define KERNEL extern "C" __attribute__((global)) void

// The three-argument kernel of `hsa-dispatch bench`. Its total proves that every launch ran.
KERNEL tally(unsigned long *total, const unsigned *input, unsigned step) {
  if (__builtin_amdgcn_workitem_id_x() == 0) *total += step ? step : *input;
}

// Holds its stream until the host has queued the whole batch.
KERNEL hold(unsigned *released, unsigned batch) {
  while (__hip_atomic_load(released, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) < batch)
    __builtin_amdgcn_s_sleep(127);
}
