kernel void hello_world(global const float *in, global float *out) {
  uint i = __builtin_amdgcn_workitem_id_x();
  out[i] = in[i];
}
