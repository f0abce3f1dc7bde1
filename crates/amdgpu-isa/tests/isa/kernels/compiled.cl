// Kernels that use what random programs cannot: other work-items, and every kind of memory.
// All arguments have 8 bytes.

#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define GROUP_ID __builtin_amdgcn_workgroup_id_x()
#define ID (GROUP_ID * __builtin_amdgcn_workgroup_size_x() + LOCAL_ID)
#define NOINLINE __attribute__((noinline))

static void sync(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

kernel void saxpy(global float *y, global const float *x, ulong n) {
    if (ID < n) y[ID] += 3.0f * x[ID];
}

// Each work-item writes its own and its group's ids at its place in the grid.
kernel void ids(global uint *out, ulong width, ulong height, ulong gx, ulong gy, ulong gz) {
    uint3 item = {LOCAL_ID, __builtin_amdgcn_workitem_id_y(), __builtin_amdgcn_workitem_id_z()};
    uint3 group = {GROUP_ID, __builtin_amdgcn_workgroup_id_y(), __builtin_amdgcn_workgroup_id_z()};
    uint3 at = group * (uint3){gx, gy, gz} + item;
    uint3 both = group << 4 | item;
    out[(at.z * height + at.y) * width + at.x] += both.x | both.y << 8 | both.z << 16 | 1 << 24;
}

kernel void group_sum(global ulong *out, global const uint *in) {
    local ulong part[256];
    part[LOCAL_ID] = in[ID];
    for (uint half_size = 128; half_size; half_size /= 2) {
        sync();
        if (LOCAL_ID < half_size) part[LOCAL_ID] += part[LOCAL_ID + half_size];
    }
    if (LOCAL_ID == 0) out[GROUP_ID] = part[0];
}

NOINLINE uint fibonacci(uint n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

kernel void recurse(global uint *out) { out[ID] = fibonacci(ID % 12); }

NOINLINE void bump(volatile uint *anywhere, uint by) { *anywhere += by; }

// Neighbouring lanes pass pointers to three kinds of memory to one flat access.
kernel void any_memory(global uint *out) {
    local uint shared[128];
    uint own[4] = {10, 20, 30, 40};
    shared[LOCAL_ID] = 1000;
    uint *choices[3] = {(uint *)&out[ID], (uint *)&shared[LOCAL_ID], (uint *)&own[ID % 4]};
    bump(choices[ID % 3], ID);
    out[ID] += 2 * shared[LOCAL_ID] + 3 * own[ID % 4];
}

#define RELAXED __ATOMIC_RELAXED

// Applies each atomic once for each work-item, to a word of its own in `cell`.
#define APPLY(cell, T, S, value)                                             \
    __atomic_fetch_add(&cell[0], value, RELAXED);                            \
    __atomic_fetch_sub(&cell[1], value, RELAXED);                            \
    __atomic_fetch_and(&cell[2], value | ~(T)0xf0f, RELAXED);                \
    __atomic_fetch_or(&cell[3], value & value >> 1 & value >> 2, RELAXED);   \
    __atomic_fetch_xor(&cell[4], value, RELAXED);                            \
    __atomic_fetch_min(&cell[5], value, RELAXED);                            \
    __atomic_fetch_max(&cell[6], value, RELAXED);                            \
    __atomic_fetch_min((S *)&cell[7], (S)value, RELAXED);                    \
    __atomic_fetch_max((S *)&cell[8], (S)value, RELAXED);                    \
    __atomic_fetch_add(&cell[10], __atomic_exchange_n(&cell[9], value, RELAXED), RELAXED); \
    for (T seen = 0; !__atomic_compare_exchange_n(&cell[11], &seen, seen * (value | 1), false, RELAXED, RELAXED);) {}

kernel void global_atomics_32(global uint *cell, global const uint *in) { APPLY(cell, uint, int, in[ID]) }
kernel void global_atomics_64(global ulong *cell, global const ulong *in) { APPLY(cell, ulong, long, in[ID]) }

#define IN_LDS(T, S)                                  \
    local T cell[12];                                 \
    if (LOCAL_ID < 12) cell[LOCAL_ID] = out[LOCAL_ID]; \
    sync();                                           \
    APPLY(cell, T, S, in[ID])                         \
    sync();                                           \
    if (LOCAL_ID < 12) out[LOCAL_ID] = cell[LOCAL_ID];

kernel void local_atomics_32(global uint *out, global const uint *in) { IN_LDS(uint, int) }
kernel void local_atomics_64(global ulong *out, global const ulong *in) { IN_LDS(ulong, long) }

kernel void float_atomics(global float *single, global double *wide) {
    local float local_single;
    local double local_wide;
    local_single = local_wide = 0;
    sync();
    __atomic_fetch_add(&local_single, ID, RELAXED);
    __atomic_fetch_add(&local_wide, ID, RELAXED);
    sync();
    __atomic_fetch_add(single, LOCAL_ID ? 1 : local_single, RELAXED);
    __atomic_fetch_add(wide, LOCAL_ID ? 1 : local_wide, RELAXED);
}

// A uniform index into an array that is kept in registers.
kernel void indexed_registers(global uint16 *rows, ulong from, ulong to) {
    typedef uint uint32 __attribute__((ext_vector_type(32)));
    uint32 row;
    row.lo = rows[ID];
    row.hi = rows[ID] * 3;
    row[to] = row[from] + 1;
    rows[ID] = row.lo ^ row.hi;
}

// Butterfly sums over 32 lanes, which both wave sizes have.
kernel void shuffles(global uint *values) {
    uint lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    uint sum = values[ID];
    sum += __builtin_amdgcn_mov_dpp(sum, 0xb1, 15, 15, true);
    sum += __builtin_amdgcn_ds_swizzle(sum, 0x804e);
    sum += __builtin_amdgcn_ds_swizzle(sum, 0x101f);
    sum += __builtin_amdgcn_ds_permute(4 * (lane ^ 8), sum);
    sum += __builtin_amdgcn_ds_bpermute(4 * (lane ^ 16), sum);
    values[ID] = sum;
}
