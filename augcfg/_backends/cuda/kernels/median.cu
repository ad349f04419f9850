// Each channel's median over a window with an `edge` border. Values are compared as integer keys, in which NaN is last.

#if REAL_BITS == 64
typedef u64 Key;
INLINE Key bits_of(real value) { return __double_as_longlong(value); }
INLINE real from_bits(Key bits) { return __longlong_as_double(bits); }
#else
typedef u32 Key;
INLINE Key bits_of(real value) { return __float_as_uint(value); }
INLINE real from_bits(Key bits) { return __uint_as_float(bits); }
#endif

constexpr Key LAST = ~(Key)0, SIGN = LAST ^ LAST >> 1;

INLINE Key key_of(real value) {
    return value != value ? LAST : bits_of(value) & SIGN ? ~bits_of(value) : bits_of(value) | SIGN;
}
INLINE real value_of(Key key) { return from_bits(key & SIGN ? key ^ SIGN : ~key); }
INLINE Key middle(Key a, Key b, Key c) { return most(least(a, b), least(most(a, b), c)); }

// A 3x3 median is the median of the greatest row minimum, the median of the row medians, and the least row maximum.
template <class Reader> INLINE Quad median_of_nine(const Stage& stage, const Reader& read, i64 z, i64 y, i64 x) {
    Key lows[QUAD] = {}, middles[QUAD][3], highs[QUAD] = {LAST, LAST, LAST, LAST};
    UNROLL for (int j = 0; j < 3; j++) {
        Quad row[3];
        UNROLL for (int i = 0; i < 3; i++) row[i] = read(source_of(stage, z, y + j - 1, x + i - 1, EDGE));
        EACH_OF_QUAD(c) {
            const Key a = key_of(row[0].c[c]), b = key_of(row[1].c[c]), d = key_of(row[2].c[c]);
            lows[c] = most(lows[c], least(least(a, b), d)), highs[c] = least(highs[c], most(most(a, b), d));
            middles[c][j] = middle(a, b, d);
        }
    }
    Quad quad;
    EACH_OF_QUAD(c) {
        quad.c[c] = value_of(middle(lows[c], middle(middles[c][0], middles[c][1], middles[c][2]), highs[c]));
    }
    return quad;
}

// Halves the range that the median lies in, and moves its new end to a value in the window, until one value is left.
// That takes about as many passes as the window's size has bits, and no memory.
template <class Reader> NOINLINE Quad median_at(const Stage& stage, int first_channel, i64 z, i64 y, i64 x) {
    const Reader read(stage, first_channel);
    const int deep = parameters(stage)[1], down = parameters(stage)[2], along = parameters(stage)[3];
    if (deep == 0 && down == 1 && along == 1) return median_of_nine(stage, read, z, y, x);
    const int half = (2 * deep + 1) * (2 * down + 1) * (2 * along + 1) / 2;
    Key lows[QUAD] = {LAST, LAST, LAST, LAST}, highs[QUAD] = {};
    auto each_key = [&](auto use) {
        ROLLED for (int k = -deep; k <= deep; k++) ROLLED for (int j = -down; j <= down; j++) {
            const i64 row = source_of(stage, z + k, y + j, stage.skipped_x, EDGE);
            ROLLED for (int i = -along; i <= along; i++) {
                const Quad quad = read(row + clamped<i64>(x + i - stage.skipped_x, 0, stage.width - 1) * stage.source_x);
                EACH_OF_QUAD(c) use(c, key_of(quad.c[c]));
            }
        }
    };
    each_key([&](int c, Key key) { lows[c] = least(lows[c], key), highs[c] = most(highs[c], key); });
    while (lows[0] < highs[0] || lows[1] < highs[1] || lows[2] < highs[2] || lows[3] < highs[3]) {
        Key under[QUAD] = {}, over[QUAD] = {LAST, LAST, LAST, LAST};
        int counts[QUAD] = {};
        each_key([&](int c, Key key) {
            if (key <= lows[c] + (highs[c] - lows[c]) / 2) counts[c]++, under[c] = most(under[c], key);
            else over[c] = least(over[c], key);
        });
        EACH_OF_QUAD(c) {
            if (counts[c] > half) highs[c] = under[c];
            else lows[c] = over[c];
        }
    }
    Quad quad;
    EACH_OF_QUAD(c) quad.c[c] = value_of(lows[c]);
    return quad;
}

template <class Reader>
INLINE void take_medians(const Stage& stage, const Tile& tile, const Reader& read, Quad (&out)[OWNED]) {
    one_by_one(tile, out, [&](int p) {
        return median_at<Reader>(stage, read.first, tile.z, tile.made_y(p), tile.made_x(p));
    });
}

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    run_stage(stage, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) { take_medians(stage, tile, read, out); });
}
