#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void store_half(global half *out, half value) { *out = value; }
kernel void store_vectors(global float4 *out, float4 four, uchar3 three) { out[0] = four, out[1].x = three.z; }
kernel void scale(global float *out, global const float *in, float factor) { *out = *in * factor; }

kernel void through_local(global uint *out, local uint *room, uint value) {
  uint i = __builtin_amdgcn_workitem_id_x();
  room[i] = value + i;
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
  __builtin_amdgcn_s_barrier();
  out[i] = room[63 - i];
}
