// What random programs are built from. It compiles as HIP for a GPU and as C++ for the host, and
// nothing here is undefined or left to the implementation, so both must give the same bits.

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long u64;
typedef long i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
typedef u16 u16x2 __attribute__((ext_vector_type(2)));
typedef i16 i16x2 __attribute__((ext_vector_type(2)));
typedef u8 u8x4 __attribute__((ext_vector_type(4)));
typedef f16 f16x2 __attribute__((ext_vector_type(2)));
typedef f32 f32x2 __attribute__((ext_vector_type(2)));
typedef u32 u32x4 __attribute__((ext_vector_type(4)));

#ifdef __HIP__
#pragma clang force_cuda_host_device begin
#define SHARED __attribute__((shared))
#else
#define SHARED static
#endif
#define INLINE static inline __attribute__((always_inline))
#define FOR_ANY template <class T> INLINE

// The sign and payload of a NaN are not portable, so an odd number stands for all. A compiler
// may replace one NaN with another.
FOR_ANY T tame(T a) { return a != a ? (T)-777.5 : a; }
FOR_ANY u64 bits(T a) { return (u64)a; }
INLINE u64 bits(f16 a) { return __builtin_bit_cast(u16, tame(a)); }
INLINE u64 bits(f32 a) { return __builtin_bit_cast(u32, tame(a)); }
INLINE u64 bits(f64 a) { return __builtin_bit_cast(u64, tame(a)); }
INLINE u64 bits(u16x2 a) { return __builtin_bit_cast(u32, a); }
INLINE u64 bits(i16x2 a) { return __builtin_bit_cast(u32, a); }
INLINE u64 bits(u8x4 a) { return __builtin_bit_cast(u32, a); }
INLINE u64 bits(f16x2 a) { return bits((f16)a.y) << 16 | bits((f16)a.x); }
INLINE u64 bits(f32x2 a) { return bits((f32)a.y) << 32 | bits((f32)a.x); }
INLINE u64 bits(u32x4 a) { return (u64)(a.x ^ a.z * 3) << 32 | (a.y ^ a.w * 5); }

// A value from the input table, whose floats hold no signalling NaN.
FOR_ANY T load(const u64 *table, u32 index) {
    T value;
    __builtin_memcpy(&value, __builtin_assume_aligned(&table[index], 8), sizeof value);
    return value;
}

FOR_ANY T quotient(T a, T b) { return b == 0 || b == (T)-1 ? a : a / b; }
FOR_ANY T modulo(T a, T b) { return b == 0 || b == (T)-1 ? a : a % b; }
FOR_ANY T least(T a, T b) { return __builtin_elementwise_min(a, b); }
FOR_ANY T most(T a, T b) { return __builtin_elementwise_max(a, b); }
FOR_ANY T distance(T a, T b) { return most(a, b) - least(a, b); }
FOR_ANY T magnitude(T a) { return a < 0 ? -a : a; }
FOR_ANY T blend(T mask, T a, T b) { return (a & mask) | (b & ~mask); }
FOR_ANY T overflowed(T a, T b) { T sum; return __builtin_add_overflow(a, b, &sum) ? ~sum : sum; }
FOR_ANY T borrowed(T a, T b) { T rest; return __builtin_sub_overflow(a, b, &rest) ? ~rest : rest; }
FOR_ANY T multiplied(T a, T b) { T all; return __builtin_mul_overflow(a, b, &all) ? ~all : all; }

// Vectors of two keep narrow integers from being promoted.
FOR_ANY T add_sat(T a, T b) {
    typedef T pair __attribute__((ext_vector_type(2)));
    return __builtin_elementwise_add_sat((pair)a, (pair)b).x;
}
FOR_ANY T sub_sat(T a, T b) {
    typedef T pair __attribute__((ext_vector_type(2)));
    return __builtin_elementwise_sub_sat((pair)a, (pair)b).x;
}

// Which zero the minimum of +0 and -0 is may differ, and adding +0 hides it.
FOR_ANY T fleast(T a, T b) { return least(a, b) + (T)0; }
FOR_ANY T fmost(T a, T b) { return most(a, b) + (T)0; }
FOR_ANY T saturate(T a) { return fleast(most(a, (T)0), (T)1); }
FOR_ANY T fused(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }
#ifndef __HIP__
// The host's compiler would round twice, through f32.
INLINE f16 fused(f16 a, f16 b, f16 c) {
    volatile f64 exact = (f64)a * (f64)b + (f64)c;
    return exact;
}
INLINE f16x2 fused(f16x2 a, f16x2 b, f16x2 c) {
    return {fused((f16)a.x, (f16)b.x, (f16)c.x), fused((f16)a.y, (f16)b.y, (f16)c.y)};
}
#endif
INLINE f32 fraction(f32 a) { int exponent; return __builtin_frexpf(a, &exponent); }
INLINE f64 fraction(f64 a) { int exponent; return __builtin_frexp(a, &exponent); }
FOR_ANY i32 exponent(T a) {
    int found;
    if constexpr (sizeof a == 4) __builtin_frexpf(a, &found); else __builtin_frexp(a, &found);
    return __builtin_isfinite(a) ? found : 0;
}

// Converts a float that is well within the integer's range, and any other to 1.
template <class To, class T> INLINE To truncated(T a) {
    constexpr f32 limit = 1ul << (8 * sizeof(To) - 1), lowest = (To)-1 < 0 ? -limit : 0;
    return (f32)a < limit && (f32)a > lowest ? (To)a : 1;
}

template <class T> __attribute__((noinline)) T called(bool first, T a, T b) { return first ? a : b; }
template <class T> __attribute__((noinline)) void exchange(T *place, T *other) {
    T kept = *place;
    *place = *other;
    *other = kept;
}

INLINE void program(u32 id, const u64 *table, u64 *out, u8 *shared, u8 *global);

enum { ITEMS = 100, SLOT = 64 };

#ifdef __HIP__
#pragma clang force_cuda_host_device end
extern "C" __attribute__((global)) void run(const u64 *__restrict table, u64 *__restrict out, u8 *global) {
    SHARED u32x4 shared[ITEMS][SLOT / 16];
    u32 id = __builtin_amdgcn_workitem_id_x();
    program(id, table, out, (u8 *)shared[id], global + id * SLOT);
}
#pragma clang force_cuda_host_device begin
#else
extern "C" long read(int, void *, u64), write(int, const void *, u64);

int main() {
    static u64 table[TABLE], out[OUTPUTS * ITEMS];
    static u32x4 shared[SLOT / 16], global[SLOT / 16];
    if (read(0, table, sizeof table) != sizeof table) return 1;
    for (u32 id = 0; id < ITEMS; id++) program(id, table, out, (u8 *)shared, (u8 *)global);
    return write(1, out, sizeof out) != sizeof out;
}
#endif
