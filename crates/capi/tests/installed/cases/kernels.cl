#define ITEM(axis) \
  (__builtin_amdgcn_workgroup_id_##axis() * __builtin_amdgcn_workgroup_size_##axis() + \
   __builtin_amdgcn_workitem_id_##axis())

__attribute__((visibility("protected"))) global uint counter = 5;

kernel void nothing() {}

kernel void trap() { __builtin_trap(); }

kernel void count() { counter++; }

kernel void read_clock(global ulong *ticks) { *ticks = __builtin_readsteadycounter(); }

// Its stream stands still until the host sets the flag.
kernel void block(volatile global atomic_uint *flag) {
  while (!__opencl_atomic_load(flag, memory_order_acquire, memory_scope_all_svm_devices))
    __builtin_amdgcn_s_sleep(100);
}

kernel void add(global uint *values, uint amount) { values[ITEM(x)] += amount; }

typedef struct {
  global uint *to, *from;
} Move;

kernel void move(Move move) { move.to[ITEM(x)] = move.from[ITEM(x)]; }

// The packet's own sizes, and the global offset in x.
kernel void geometry(global uint *out, local uint *first, local uint *second) {
  if (ITEM(x) || ITEM(y) || ITEM(z)) return;
  constant uint *packet = (constant uint *)__builtin_amdgcn_dispatch_ptr();
  for (int i = 0; i < 8; i++) out[i] = packet[i];
  out[8] = ((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[5];
  out[9] = (local char *)second - (local char *)first;
}
