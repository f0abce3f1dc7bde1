// The copies and fills that run in a stream's own queue. `cargo xtask kernels` compiles this file.
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(64, 64))) void
#define DEVICE static inline __attribute__((device, always_inline))
#define GLOBAL __attribute__((address_space(1)))

typedef unsigned long long u64;
typedef unsigned char Byte;
// What one work-item moves at a time. The GPU allows any alignment.
typedef unsigned Chunk __attribute__((ext_vector_type(4), aligned(1)));

// The same as `Blit` in src/stream/blit.rs.
struct Blit {
  u64 to;
  // If it is 0, the source follows this struct in the kernarg segment.
  u64 from;
  u64 width, rows, to_pitch, from_pitch;
  u64 period;
  u64 work_items;
};

DEVICE u64 work_item() {
  return __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
}

DEVICE u64 source(const Blit &blit) {
  return blit.from ? blit.from : (u64)__builtin_amdgcn_kernarg_segment_ptr() + sizeof(Blit);
}

KERNEL hsad_copy(Blit blit) {
  const u64 chunks_in_row = (blit.width + 15) / 16;
  for (u64 chunk = work_item(); chunk < chunks_in_row * blit.rows; chunk += blit.work_items) {
    const u64 row = blit.rows == 1 ? 0 : chunk / chunks_in_row;
    const u64 column = 16 * (chunk - row * chunks_in_row);
    const u64 to = blit.to + row * blit.to_pitch + column;
    const u64 from = source(blit) + row * blit.from_pitch + column;
    if (column + 16 <= blit.width) {
      *(GLOBAL Chunk *)to = *(const GLOBAL Chunk *)from;
    } else {
#pragma nounroll
      for (unsigned at = 0; at < (blit.width & 15); at++)
        ((GLOBAL Byte *)to)[at] = ((const GLOBAL Byte *)from)[at];
    }
  }
}

// Sixteen bytes of the endless pattern, from `offset` on.
DEVICE unsigned __int128 gather(const Blit &blit, u64 offset) {
  unsigned __int128 bytes = 0;
  u64 at = offset % blit.period;
#pragma nounroll
  for (int count = 0; count < 16; count++) {
    bytes = bytes >> 8 | (unsigned __int128)((const GLOBAL Byte *)source(blit))[at] << 120;
    at = at + 1 == blit.period ? 0 : at + 1;
  }
  return bytes;
}

// `low` and `high` are the first bytes that follow the struct. As arguments, they come through the
// scalar cache, while `gather` would cross the bus in every wave.
KERNEL hsad_fill(Blit blit, u64 low, u64 high) {
  const bool divides_chunk = blit.period <= 16 && !(blit.period & (blit.period - 1));
  u64 stride = blit.work_items;
  if (divides_chunk) {
    if (blit.period < 8) low &= (1ull << 8 * blit.period) - 1;
    for (u64 bytes = blit.period; bytes < 8; bytes *= 2) low |= low << 8 * bytes;
    if (blit.period < 16) high = low;
  } else if (stride >= blit.period) {
    // All chunks of one work-item are then alike.
    stride -= stride % blit.period;
  }
  if (work_item() >= stride) return;
  unsigned __int128 bytes = (unsigned __int128)high << 64 | low;
  bool is_known = divides_chunk;
  for (u64 offset = 16 * work_item(); offset < blit.width; offset += 16 * stride) {
    if (!is_known) bytes = gather(blit, offset);
    is_known = stride >= blit.period;
    if (offset + 16 <= blit.width) {
      *(GLOBAL Chunk *)(blit.to + offset) = __builtin_bit_cast(Chunk, bytes);
    } else {
#pragma nounroll
      for (u64 at = offset; at < blit.width; at++, bytes >>= 8)
        *(GLOBAL Byte *)(blit.to + at) = (Byte)bytes;
    }
  }
}
