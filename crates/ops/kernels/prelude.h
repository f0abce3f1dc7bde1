// The little of HIP that the operators need, so that they compile without ROCm's headers.
//
// Group sizes are constants and strides are arguments, so no kernel has hidden arguments.
#pragma once

#define KERNEL(group_size) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(group_size, group_size))) void
#define DEVICE __attribute__((device, always_inline)) inline
#define SHARED __attribute__((shared))

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long;
using u32x4 = u32 __attribute__((ext_vector_type(4)));
using f32x4 = float __attribute__((ext_vector_type(4)));

DEVICE u32 item_in_group() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 group_x() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 group_y() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE u32 group_z() { return __builtin_amdgcn_workgroup_id_z(); }

DEVICE void synchronize_group() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
