// Each kernel updates one value of `to` for each work-item, from the 256 values of `from`.
#define KERNEL(name) extern "C" __attribute__((global)) void name(unsigned *__restrict to, const unsigned *__restrict from, unsigned salt)
// The size that was asked for, also in a partial group.
#define GROUP(axis) ((const unsigned short *)__builtin_amdgcn_implicitarg_ptr())[6 + axis]
#define LANE __builtin_amdgcn_workitem_id_x()
#define ITEM (__builtin_amdgcn_workgroup_id_x() * GROUP(0) + LANE)

KERNEL(by_vector) { to[ITEM] = to[ITEM] * 31 + from[(ITEM * 7 + salt) % 256] + salt; }
KERNEL(by_scalar) { to[ITEM] = to[ITEM] * 29 + from[salt % 256] + ITEM; }

// It needs `salt % 256` and one value for each lane of dynamic LDS.
KERNEL(through_lds) {
  __attribute__((shared)) unsigned fixed[130];
  extern __attribute__((shared)) unsigned dynamic[];
  fixed[LANE] = from[ITEM];
  dynamic[salt % 256 + LANE] = from[255 - ITEM];
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  to[ITEM] = to[ITEM] * 23 + fixed[LANE / 2] * 3 + dynamic[salt % 256 + LANE / 3];
}

// It reads its dispatch packet.
KERNEL(in_three_dimensions) {
  unsigned y = __builtin_amdgcn_workgroup_id_y() * GROUP(1) + __builtin_amdgcn_workitem_id_y();
  unsigned z = __builtin_amdgcn_workgroup_id_z() * GROUP(2) + __builtin_amdgcn_workitem_id_z();
  unsigned point = (z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + ITEM;
  to[point] = to[point] * 19 + from[255 - point] + __builtin_amdgcn_grid_size_z() * salt;
}

KERNEL(with_scratch) {
  volatile unsigned table[64];
  for (unsigned at = 0; at < 64; at++) table[at] = from[at];
  to[ITEM] = table[salt % 64];
}
