// What every kernel starts with. `modules.py` generates the text before it: constants, `real`, `Stage`, and the
// variant's switches `MANY`, `RGB`, `PLAIN` and `EFFECTS`, which `Kernel` describes.
// Multiplications and additions are fused only where `fma` says so, so a build for the host rounds the same way.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;

#define INLINE __device__ __forceinline__
#define NOINLINE __device__ __noinline__  // For large or rare code, which unrolling would otherwise duplicate.
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

constexpr bool WIDE = sizeof(real) == 8;

template <class T> INLINE T least(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T most(T a, T b) { return a > b ? a : b; }
// NaN stays NaN.
template <class T> INLINE T clamped(T value, T low, T high) { return value < low ? low : value > high ? high : value; }
INLINE real blend(real a, real b, real weight) { return fma(b - a, weight, a); }
INLINE float infinity() { return __uint_as_float(0x7F800000); }
INLINE bool is_finite(real value) { return fabs(value) < infinity(); }

// `fma`, but an infinity keeps its sign, so that a negative weight cannot make `inf - inf`. Bytes have none.
INLINE real add_tap(real value, real weight, real total) {
    return fma(value, RGB || weight > 0 || is_finite(value) ? weight : 1, total);
}

INLINE const double* parameters(const Stage& stage) { return (const double*)(&stage + 1); }
INLINE i64 source_channels(const Stage& stage) { return RGB ? 3 : stage.source_channels; }

NOINLINE int fold_outside(i64 index, i64 extent, int policy) {
    if (policy <= EDGE || extent == 1) return index < 0 ? 0 : extent - 1;
    i64 period = policy == WRAP ? extent : policy == REFLECT ? 2 * extent : 2 * extent - 2;
    i64 phase = (index % period + period) % period;
    return phase < extent ? phase : period - phase - (policy == REFLECT);
}

// The pixel that an index reads. Under `pad` it is the nearest one.
INLINE int fold(i64 index, i64 extent, int policy) {
    return (u64)index < (u64)extent ? (int)index : fold_outside(index, extent, policy);
}

// The same hash as `_ir/pixel_hash.py`.
INLINE u32 pixel_hash(u32 key_low, u32 key_high, u32 stream, u32 place) {
    u32 x = place * PIXEL_MULTIPLIERS_0 + (key_low + stream * STREAM_STEPS_0);
    x = (x ^ x >> 16) * PIXEL_MULTIPLIERS_1 + (key_high + stream * STREAM_STEPS_1);
    x = (x ^ x >> 15) * PIXEL_MULTIPLIERS_2;
    return x ^ x >> 16;
}

// Keys' kernel with a = -0.5, or the triangle. It is factored, so that a weight near 0 is not lost in rounding.
INLINE real filter_weight(real distance, int taps) {
    real x = fabs(distance);
    if (taps == LINEAR) return most<real>(1 - x, 0);
    if (x < 1) return (1 - x) * fma(fma(x, (real)-1.5, (real)1), x, (real)1);
    return x < 2 ? (1 - x) * ((x - 2) * fma(x, (real)0.5, (real)-1)) : 0;
}
