// The kernel of saxpy.c, step.c and graph.cpp. It uses compiler builtins, so it needs no device libraries:
//
//   clang-19 --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 saxpy.cl -o saxpy.hsaco
kernel void saxpy(float a, global const float *x, global float *y, uint n) {
  uint i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
           __builtin_amdgcn_workitem_id_x();
  if (i < n) y[i] += a * x[i];
}
