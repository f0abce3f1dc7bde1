#define KERNEL extern "C" __attribute__((global)) void
#define ID(axis) (__builtin_amdgcn_workgroup_id_##axis() * __builtin_amdgcn_workgroup_size_##axis() + __builtin_amdgcn_workitem_id_##axis())
#define LANE __builtin_amdgcn_workitem_id_x()

__attribute__((device)) unsigned tally = 7;

KERNEL set(unsigned *out, unsigned value) { out[LANE] = value; }
KERNEL add(unsigned *out, const unsigned *in, unsigned amount) { out[LANE] = in[LANE] + amount; }
// The result depends on the order of the launches, and on each one's own argument.
KERNEL fold(unsigned *state, unsigned value) { state[LANE] = state[LANE] * 31 + value; }
KERNEL count(unsigned long *counter) { __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }
KERNEL add_to_tally(unsigned amount) { tally += amount; }
KERNEL nothing() {}
KERNEL trap() { __builtin_trap(); }
KERNEL store_at(unsigned *out, unsigned long index) { out[index] = 1; }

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

struct Block { unsigned words[256]; };
KERNEL fold_block(unsigned *state, Block block) { *state = *state * 31 + block.words[0] + block.words[255]; }

// Runs until the host sets the flag.
KERNEL await(unsigned *flag) {
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
}

struct Large { unsigned words[768]; };
KERNEL set_from_large(unsigned *out, Large large) { out[LANE] = large.words[0]; }
