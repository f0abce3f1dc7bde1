// Grid-stride loops. `stride` is the number of work-items in the grid.
#pragma once
#include "prelude.h"

constexpr u32 ELEMENTWISE_GROUP = 256;

// The byte at address `a` becomes byte `a % 16` of the pattern, whose halves are `low` and `high`.
KERNEL(ELEMENTWISE_GROUP) fill(u8 *to, u64 bytes, u64 low, u64 high, u32 stride) {
  const u32 item = group_x() * ELEMENTWISE_GROUP + item_in_group();
  const u64 head = __builtin_elementwise_min(-u64(to) % 16, bytes);
  const u64 vectors = (bytes - head) / 16;
  const u32x4 pattern = {u32(low), u32(low >> 32), u32(high), u32(high >> 32)};
  u32x4 *body = reinterpret_cast<u32x4 *>(to + head);
  for (u64 i = item; i < vectors; i += stride) body[i] = pattern;

  // Up to 15 bytes remain on each side of the aligned body.
  const u64 edge = item < head ? item : item + vectors * 16;
  if (edge < bytes) {
    const u32 place = u64(to + edge) % 16;
    to[edge] = (place < 8 ? low : high) >> place % 8 * 8;
  }
}

// `sum` may be `a` or `b`.
KERNEL(ELEMENTWISE_GROUP) vecadd(const float *a, const float *b, float *sum, u64 len, u32 stride) {
  for (u64 i = group_x() * ELEMENTWISE_GROUP + item_in_group(); i < len; i += stride)
    sum[i] = a[i] + b[i];
}
