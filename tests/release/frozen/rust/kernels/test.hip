extern "C" __attribute__((global)) void test(int n, float *dest, float *a) {
  int i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  if (i < n) dest[i] = 2 * a[i] + i;
}
