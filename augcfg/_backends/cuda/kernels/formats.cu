// Reads and writes each dtype. Writing rounds halves to even and saturates; NaN becomes 0 in an integer type.

struct Half { unsigned short bits; };

template <class T> INLINE T load(i64 address) { return __ldg((const T*)address); }
template <> INLINE Half load<Half>(i64 address) { return {load<unsigned short>(address)}; }

template <class T> INLINE real decode(T stored) { return (real)stored; }

INLINE real decode(Half half) {
    u32 size = (half.bits & 0x7FFFu) << 13;
    float value = size < 1u << 23 ? __uint_as_float(size + (113u << 23)) - 0x1p-14f
                                  : __uint_as_float(size + (size >= 0x7C00u << 13 ? 224u << 23 : 112u << 23));
    return half.bits >> 15 ? -value : value;
}

template <class T> INLINE T encode(real value) {
    constexpr bool is_signed = (T)-1 < 0;
    constexpr double span = 2.0 * (1ull << (8 * sizeof(T) - is_signed - 1));
    constexpr real low = is_signed ? -span : 0, high = span - (sizeof(T) == 8 ? 1024 : 1);
    return value == value ? (T)rint(clamped(value, low, high)) : 0;
}

template <> INLINE double encode<double>(real value) { return value; }

template <> INLINE float encode<float>(real value) {
    constexpr real top = 0x1.fffffep127;
    return (float)(WIDE && fabs(value) < infinity() ? clamped(value, -top, top) : value);
}

template <> INLINE Half encode<Half>(real value) {
    u32 bits = __float_as_uint(encode<float>(value)), size = bits & 0x7FFFFFFF, half;
    if (size >= 0x477FE000) half = size < 0x7F800000 ? 0x7BFF : size == 0x7F800000 ? 0x7C00 : 0x7E00;
    else if (size < 113u << 23) half = __float_as_uint(__uint_as_float(size) + 0.5f);
    else half = (size + 0xFFF - (112u << 23) + (size >> 13 & 1)) >> 13;
    return {(unsigned short)(half | bits >> 31 << 15)};
}

// Calls `use` with a value of the type that has this code.
template <class Use> INLINE void with_type(int code, Use use) {
    if (code == F32) use(0.f);
    else if (code == U8) use((unsigned char)0);
    else if (code == F16) use(Half{});
    else if (code == U16) use((unsigned short)0);
    else if (code == I16) use((short)0);
    else if (code == I8) use((signed char)0);
    else if constexpr (WIDE) {
        if (code == I32) use(0);
        else if (code == U32) use(0u);
        else if (code == I64) use(0ll);
        else use(0.0);
    }
}

// A channel's byte offset from its pixel. If the channels are not evenly spaced, the parameters list their offsets.
INLINE i64 channel_offset(const Stage& stage, int channel) {
    return stage.listed_at ? (i64)parameters(stage)[stage.listed_at + channel] : channel * stage.source_c;
}
