// The chain that has to give the same result as PM4 and as AQL. `cargo xtask kernels` compiles it.

// One link. It reads what other groups of the link before wrote, through the vector and the scalar
// cache, and links do not commute. So a stale cache or a wrong order changes the result.
extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 128))) void
hsad_trial_link(unsigned *__restrict to, const unsigned *__restrict from, unsigned step) {
  // The dynamic part lies behind this one, so both must be counted.
  __attribute__((shared)) unsigned fixed[256];
  extern __attribute__((shared)) unsigned dynamic[];
  // The size of the grid comes from the dispatch packet. A work-item beyond it writes all the same.
  const unsigned items = __builtin_amdgcn_grid_size_x();
  const unsigned lane = __builtin_amdgcn_workitem_id_x();
  const unsigned item = __builtin_amdgcn_workgroup_id_x() * 128 + lane;
  fixed[2 * lane] = from[item < items ? items - 1 - item : 0];
  dynamic[lane] = from[item];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  to[item] = fixed[lane & ~1] * 31 + dynamic[lane / 3] * 7 + from[items - 1] + item + step;
}
