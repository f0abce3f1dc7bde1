// Kernels for the traced programs. Each takes one pointer.
#define KERNEL extern "C" __attribute__((global)) void

KERNEL mark(int *count) { __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }

KERNEL wait_for_mark(int *count) {
  while (!__atomic_load_n(count, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
}

KERNEL trap(int *) { __builtin_trap(); }

// The tests put other bytes in place of this name.
KERNEL name_that_is_replaced(int *) {}
