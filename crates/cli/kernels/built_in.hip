// The kernels of `demo`, `doctor` and `selftest`. They need no headers or device libraries.
// `cargo xtask kernels` compiles them into built_in.hsaco.

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE static inline __attribute__((device))

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

DEVICE u32 item() {
  return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
         __builtin_amdgcn_workitem_id_x();
}

KERNEL vadd(const float *a, const float *b, float *c, u32 n) {
  u32 i = item();
  if (i < n) c[i] = a[i] + b[i];
}

// Leaves a trace of each execution, so that a lost or repeated packet shows.
KERNEL mark(u32 *marks, u32 index) { __atomic_fetch_add(marks + index, 1, __ATOMIC_RELAXED); }

// One link of a chain. It reads what another workgroup of the previous link wrote, and links do
// not commute, so a stale cache or a wrong order changes the result.
KERNEL link(const u32 *from, u32 *to, u32 n, u32 step) {
  u32 i = item();
  if (i < n) to[i] = from[n - 1 - i] * 31 + step;
}

// The v5 hidden arguments, at the offsets that the compiler gives them.
struct Hidden {
  u32 block_count[3];
  u16 group_size[3];
  u16 remainder[3];
  u64 reserved[2];
  u64 global_offset[3];
  u16 grid_dims;
};

// Counts the visits to each point of the grid, and reports the hidden arguments.
KERNEL geometry(u32 *visits, u32 *report) {
  const Hidden *hidden = (const Hidden *)__builtin_amdgcn_implicitarg_ptr();
  u32 x = __builtin_amdgcn_workgroup_id_x() * hidden->group_size[0] + __builtin_amdgcn_workitem_id_x();
  u32 y = __builtin_amdgcn_workgroup_id_y() * hidden->group_size[1] + __builtin_amdgcn_workitem_id_y();
  u32 z = __builtin_amdgcn_workgroup_id_z() * hidden->group_size[2] + __builtin_amdgcn_workitem_id_z();
  u32 point = (z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x;
  __atomic_fetch_add(visits + point, 1, __ATOMIC_RELAXED);
  if (point != 0) return;
  for (int axis = 0; axis < 3; axis++) {
    report[axis] = hidden->block_count[axis];
    report[3 + axis] = hidden->group_size[axis];
    report[6 + axis] = hidden->remainder[axis];
    report[9 + axis] = hidden->global_offset[axis];
  }
  report[12] = hidden->grid_dims;
}

// Reverses each workgroup's values through dynamic LDS.
KERNEL reverse(u32 *values) {
  extern __attribute__((shared)) u32 tile[];
  u32 lane = __builtin_amdgcn_workitem_id_x();
  tile[lane] = values[item()];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  values[item()] = tile[__builtin_amdgcn_workgroup_size_x() - 1 - lane];
}

// Keeps a table for each work-item in scratch memory.
KERNEL private_table(u32 *out) {
  volatile u32 table[64];
  u32 i = item();
#pragma nounroll
  for (u32 k = 0; k < 64; k++) table[k] = i * 64 + k;
  out[i] = table[i * 7 % 64];
}

// Takes a time in proportion to `rounds`, then stores a linear congruential generator's state.
KERNEL churn(u32 *out, u32 rounds) {
  u32 state = 1;
#pragma nounroll
  for (u32 k = 0; k < rounds; k++) state = state * 1664525 + 1013904223;
  *out = state;
}

KERNEL store_at(u64 address) { *(volatile __attribute__((address_space(1))) u32 *)address = 1; }

KERNEL trap() { __builtin_trap(); }
