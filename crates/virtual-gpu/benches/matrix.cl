// The product of two square f16 matrices with matrix instructions. `from` holds the rows of A, and
// then the columns of B. Each group of 64 work-items computes 32 × 32 sums.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))

// A tile is what one instruction computes. A lane holds COUNT factors from depth FIRST on, and its
// sum `r` is in row ROW(r).
#if defined(__GFX11__)
enum { LANES = 32, TILE = 16, DEPTH = 16, COUNT = 16 };
#define FIRST 0
#define ROW(r) (2 * r + part)
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#elif defined(__GFX12__)
enum { LANES = 32, TILE = 16, DEPTH = 16, COUNT = 8 };
#define FIRST (8 * part)
#define ROW(r) (8 * part + r)
#define MULTIPLY __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#else
enum { LANES = 64, TILE = 32, DEPTH = 8, COUNT = 4 };
#define FIRST (4 * part)
#define ROW(r) (r / 4 * 8 + 4 * part + r % 4)
#define MULTIPLY(a, b, c) __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, c, 0, 0, 0)
#endif

enum { SUMS = TILE * TILE / LANES, TILES = 32 / TILE };
typedef VECTOR(half, COUNT) factors;
typedef VECTOR(float, SUMS) sums;

// A wave computes one row of tiles.
kernel void matrix_product(global float *to, global const half *from, uint n) {
  uint item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
  uint lane = item % TILE, part = item % LANES / TILE;
  uint top = group / (n / 32) * 32 + item / LANES * TILE, left = group % (n / 32) * 32;
  sums total[TILES] = {};
  for (uint k = FIRST; k < n; k += DEPTH) {
    factors a = *(global const factors *)(from + (top + lane) * n + k);
    for (int t = 0; t < TILES; t++) {
      factors b = *(global const factors *)(from + (n + left + t * TILE + lane) * n + k);
      total[t] = MULTIPLY(a, b, total[t]);
    }
  }
  for (int t = 0; t < TILES; t++)
    for (int r = 0; r < SUMS; r++)
      to[(top + ROW(r)) * n + left + t * TILE + lane] = total[t][r];
}
