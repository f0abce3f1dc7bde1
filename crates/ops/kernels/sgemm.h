// C = alpha A B + beta C. A group computes a 64 x 64 tile of C, and a work-item 4 x 4 of that.
//
// The group walks along k in slabs of 16. It loads each slab of A and B once, into LDS, and has
// the loads of the next slab in flight while it multiplies this one.
#pragma once
#include "prelude.h"

constexpr u32 SGEMM_GROUP = 256;
constexpr u32 TILE = 64;
constexpr u32 SLAB = 16;
constexpr u32 LOADS = TILE * SLAB / SGEMM_GROUP;

// The padding spreads a transposing store over the banks, and keeps each row aligned for vectors.
struct alignas(16) Slab {
  float at[SLAB][TILE + 4];

  DEVICE f32x4 four(u32 depth, u32 line) const {
    return *reinterpret_cast<const f32x4 *>(&at[depth][line]);
  }
};

// One work-item's share of moving slabs to LDS. A line is a row of A or a column of B, and depth
// runs along k. Neighbouring work-items load neighbouring addresses, whichever way those run.
struct Loader {
  const float *next;
  u64 load_stride, slab_stride;
  u32 lines, line, depth, line_step, depth_step;
  float values[LOADS];

  DEVICE Loader(const float *matrix, u64 line_stride, u64 depth_stride, u32 first, u32 all_lines) {
    const u32 item = item_in_group();
    const bool across_lines = line_stride == 1;
    lines = all_lines - first;
    line = across_lines ? item % TILE : item / SLAB;
    depth = across_lines ? item / TILE : item % SLAB;
    line_step = across_lines ? 0 : SGEMM_GROUP / SLAB;
    depth_step = across_lines ? SGEMM_GROUP / TILE : 0;
    next = matrix + (first + line) * line_stride + depth * depth_stride;
    load_stride = line_step * line_stride + depth_step * depth_stride;
    slab_stride = SLAB * depth_stride;
  }

  // What lies outside the matrix is zero, and is not read.
  DEVICE void load(u32 depth_left) {
#pragma unroll
    for (u32 i = 0; i < LOADS; i++) {
      const bool inside = line + i * line_step < lines && depth + i * depth_step < depth_left;
      values[i] = inside ? next[i * load_stride] : 0.0f;
    }
    next += slab_stride;
  }

  DEVICE void store(Slab &slab) const {
#pragma unroll
    for (u32 i = 0; i < LOADS; i++) slab.at[depth + i * depth_step][line + i * line_step] = values[i];
  }
};

// The grid's x counts tiles, down the columns of C. Its y counts products that share one B.
KERNEL(SGEMM_GROUP)
sgemm(const float *a, u64 a_row_stride, u64 a_depth_stride, u64 a_batch_stride,
      const float *b, u64 b_column_stride, u64 b_depth_stride,
      float *c, u64 ldc, u64 c_batch_stride,
      u32 m, u32 n, u32 k, float alpha, float beta) {
  SHARED Slab a_slab, b_slab;
  const u32 row_tiles = (m + TILE - 1) / TILE;
  const u32 tile_row = group_x() % row_tiles * TILE, tile_column = group_x() / row_tiles * TILE;
  const u32 row = item_in_group() % (TILE / 4) * 4, column = item_in_group() / (TILE / 4) * 4;

  Loader from_a(a + group_y() * a_batch_stride, a_row_stride, a_depth_stride, tile_row, m);
  Loader from_b(b, b_column_stride, b_depth_stride, tile_column, n);
  from_a.load(k);
  from_b.load(k);
  f32x4 sums[4] = {};
  for (u32 left = k; left != 0;) {
    from_a.store(a_slab);
    from_b.store(b_slab);
    synchronize_group();
    left = left > SLAB ? left - SLAB : 0;
    from_a.load(left);
    from_b.load(left);
#pragma unroll 4
    for (u32 depth = 0; depth < SLAB; depth++) {
      const f32x4 rows = a_slab.four(depth, row), columns = b_slab.four(depth, column);
#pragma unroll
      for (u32 j = 0; j < 4; j++) sums[j] += rows * columns[j];
    }
    synchronize_group();
  }

  c += group_y() * c_batch_stride + (tile_column + column) * ldc + tile_row + row;
#pragma unroll
  for (u32 j = 0; j < 4; j++, c += ldc) {
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
      // With a beta of 0, BLAS does not read C, which may hold NaN.
      if (tile_row + row + i < m && tile_column + column + j < n)
        c[i] = alpha * sums[j][i] + (beta == 0.0f ? 0.0f : beta * c[i]);
    }
  }
}
