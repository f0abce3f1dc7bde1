// Every kernel takes the same arguments, and runs in workgroups of 64.
#define KERNEL(name) kernel void name(global uint *to, global uint *from, uint n)
#define ITEM (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

KERNEL(nothing) {}

KERNEL(fill) { to[ITEM] = n; }

KERNEL(add) { to[ITEM] = from[ITEM] + n; }

KERNEL(count) { __opencl_atomic_fetch_add((global atomic_uint *)to, 1, __ATOMIC_RELAXED, __OPENCL_MEMORY_SCOPE_DEVICE); }

// Appends n to the list in `to`, whose length is its first element. One work-item runs it.
KERNEL(append) {
  to[1 + __opencl_atomic_fetch_add((global atomic_uint *)to, 1, __ATOMIC_RELAXED, __OPENCL_MEMORY_SCOPE_DEVICE)] = n;
}

KERNEL(wait_for_flag) {
  while (!__opencl_atomic_load((global atomic_uint *)from, __ATOMIC_ACQUIRE, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES))
    __builtin_amdgcn_s_sleep(1);
  to[0] = from[1];
}

KERNEL(raise_flag) {
  to[1] = n;
  __opencl_atomic_store((global atomic_uint *)to, 1, __ATOMIC_RELEASE, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES);
}

KERNEL(forever) {
  for (;;) ((volatile global uint *)to)[ITEM] = n++;
}

// The sum of i * item for i below n, by way of the stack.
KERNEL(use_scratch) {
  volatile uint table[64];
  for (uint i = 0; i < n; i++) table[i] = i * ITEM;
  uint sum = 0;
  for (uint i = 0; i < n; i++) sum += table[i];
  to[ITEM] = sum;
}

KERNEL(reverse_in_lds) {
  local uint shared[64];
  shared[ITEM % 64] = from[ITEM];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  to[ITEM] = shared[63 - ITEM % 64];
}

// Reads the grid's size from its own packet.
KERNEL(grid_size) { to[n] = ((constant uint *)__builtin_amdgcn_dispatch_ptr())[3]; }

// Reads the number of slots from its queue.
KERNEL(queue_size) { to[0] = ((constant uint *)__builtin_amdgcn_queue_ptr())[6]; }

// Reads one word for all work-items, with a scalar load.
KERNEL(broadcast) { to[ITEM] = ((constant uint *)(ulong)from)[0]; }

// Counts each work-item of a three-dimensional grid in a cube of side 8. Groups are 4 by 2 by 2.
KERNEL(mark_cube) {
  uint x = __builtin_amdgcn_workgroup_id_x() * 4 + __builtin_amdgcn_workitem_id_x();
  uint y = __builtin_amdgcn_workgroup_id_y() * 2 + __builtin_amdgcn_workitem_id_y();
  uint z = __builtin_amdgcn_workgroup_id_z() * 2 + __builtin_amdgcn_workitem_id_z();
  to[x + 8 * y + 64 * z] += 1;
}

// Uses n words of LDS that it does not declare.
KERNEL(dynamic_lds) {
  volatile local uint *last = (volatile local uint *)(4 * n - 4);
  *last = n;
  to[0] = *last;
}

// Signals the host as hostcall does: `from` is a signal's handle.
KERNEL(interrupt) {
  __opencl_atomic_store((global atomic_ulong *)from + 1, 0, __ATOMIC_RELEASE, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES);
  __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(from[6]) & 0xff);
}

KERNEL(trap) { __builtin_trap(); }

KERNEL(illegal) { __asm__ volatile(".long 0xffffffff"); }

// For the benchmark.
KERNEL(saxpy) { ((global float *)to)[ITEM] += n * ((global float *)from)[ITEM]; }

// The product of two n by n matrices, which lie one after the other in `from`.
KERNEL(product) {
  global float *a = (global float *)from, *b = a + n * n;
  float sum = 0;
  for (uint k = 0; k < n; k++) sum += a[ITEM / n * n + k] * b[k * n + ITEM % n];
  ((global float *)to)[ITEM] = sum;
}
