#define KERNEL __attribute__((global)) void
#define PLAIN extern "C" KERNEL
#define LANE __builtin_amdgcn_workitem_id_x()
#define ID(axis) (__builtin_amdgcn_workgroup_id_##axis() * __builtin_amdgcn_workgroup_size_##axis() + __builtin_amdgcn_workitem_id_##axis())

__attribute__((device)) unsigned tally = 7;

// The mangled names of these give their types.
KERNEL add(unsigned *out, const unsigned *in, unsigned amount) { out[ID(x)] = in[ID(x)] + amount; }
// The result depends on the order of the launches, and on each one's own argument.
KERNEL fold(unsigned *state, unsigned value) { state[LANE] = state[LANE] * 31 + value; }
KERNEL count(unsigned long *counter) { *counter += 1; }
KERNEL store_at(unsigned *out, unsigned long index) { out[index] = 1; }
KERNEL add_to_tally(unsigned amount) { tally += amount; }
KERNEL trap(unsigned *out) { __builtin_trap(); }
KERNEL is_null(unsigned *out, const float *pointer) { *out = !pointer; }

KERNEL coordinates(unsigned *out, unsigned width, unsigned height) {
  out[(ID(z) * height + ID(y)) * width + ID(x)] = ID(x) | ID(y) << 8 | ID(z) << 16;
}

KERNEL reverse(unsigned *out) {
  extern __attribute__((shared)) unsigned lds[];
  lds[LANE] = LANE;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  out[LANE] = lds[__builtin_amdgcn_workgroup_size_x() - 1 - LANE];
}

template <class T> KERNEL store(T *out, T value) { *out = value; }
#define STORE(T) template KERNEL store<T>(T *, T);
STORE(bool) STORE(signed char) STORE(unsigned char) STORE(short) STORE(unsigned short) STORE(int)
STORE(unsigned) STORE(long) STORE(unsigned long) STORE(float) STORE(double)

struct Record { int whole; float fraction; double wide; };
KERNEL store_record(Record *out, Record value) { *out = value; }

// Runs until the host sets the flag.
KERNEL await(const unsigned *flag, unsigned *out) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(8);
  if (LANE == 0) *out = 1;
}

// The file says nothing of these types.
PLAIN plain(void *out, short a, int b, long c) { *(long *)out = a, ((long *)out)[1] = b, ((long *)out)[2] = c; }
PLAIN plain_add(unsigned *out, const unsigned *in, unsigned amount) { out[LANE] = in[LANE] + amount; }
