// `cargo xtask kernels` compiles this into v5.hsaco.

#define KERNEL extern "C" __attribute__((global)) void

typedef unsigned short u16;
typedef unsigned int u32;

struct Hidden {
  u32 block_count[3];
  u16 group_size[3];
};

// The v5 kernel: a grid-stride saxpy that takes blockDim and gridDim from the hidden arguments, as
// hipcc's does. Its segment has 280 bytes.
KERNEL saxpy(u32 n, float a, const float *x, float *y) {
  const Hidden *hidden = (const Hidden *)__builtin_amdgcn_implicitarg_ptr();
  u32 first = __builtin_amdgcn_workgroup_id_x() * hidden->group_size[0] + __builtin_amdgcn_workitem_id_x();
  for (u32 i = first; i < n; i += hidden->block_count[0] * hidden->group_size[0]) y[i] += a * x[i];
}
