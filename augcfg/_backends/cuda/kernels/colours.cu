// The instructions for hue, HSV, the least and the largest channel, and lookup tables.

struct Hue {
    real sixths, top, chroma;  // The hue in sixths of a turn, the largest channel, and that minus the least.

    INLINE static Hue of(Pixel& v) {
        real r = v[0], g = v[1], b = v[2];
        real top = most(r, most(g, b)), chroma = top - least(r, least(g, b));
        real lead = r == top ? g - b : g == top ? fma(chroma, (real)2, b - r) : fma(chroma, (real)4, r - g);
        return {lead / most(chroma, (real)1e-30), top, chroma};
    }

    // A channel's value, given how far round the circle the hue is from that channel's own, from -3 to 9.
    INLINE real channel(real away) const {
        return top - chroma * clamped<real>(least(fabs(away), fabs(away - 6)) - 1, 0, 1);
    }

    INLINE void store(Pixel& v) const {
        real hue = fma(floor(sixths * (real)(1.0 / 6)), (real)-6, sixths);
        v[0] = channel(hue), v[1] = channel(hue - 2), v[2] = channel(hue + 2);
    }
};

INLINE bool has_hue(Pixel& v) { return is_finite(v[0]) && is_finite(v[1]) && is_finite(v[2]); }
INLINE real or_nan(real extreme, real value) { return value == value ? extreme : value; }

INLINE void shift_hue(Pixel& v, real sixths) {
    if (!has_hue(v)) return;
    Hue hue = Hue::of(v);
    hue.sixths += sixths;
    hue.store(v);
}

INLINE void scale_hsv(const double* q, Pixel& v) {
    if (!has_hue(v)) return;
    const Hue hue = Hue::of(v);
    const real top = clamped<real>(hue.top * (real)q[2], 0, q[3]);
    const real saturation = least(hue.chroma * (real)q[1] / most(hue.top, (real)1e-30), (real)1);
    Hue{hue.sixths + (real)(6 * q[0]), top, saturation * top}.store(v);
}

INLINE void to_hsv(Pixel& v) {
    Hue hue = Hue::of(v);
    if (!has_hue(v)) hue = {0, or_nan(or_nan(or_nan(hue.top, v[0]), v[1]), v[2]), 0};
    v[0] = (hue.sixths < 0 ? hue.sixths + 6 : hue.sixths) * (real)(1.0 / 6);
    v[1] = hue.top > 0 ? hue.chroma / hue.top : 0;
    v[2] = hue.top;
}

INLINE void from_hsv(Pixel& v, real limit) {
    const real top = clamped<real>(v[2], 0, limit);
    Hue{v[0] * 6, top, clamped<real>(v[1], 0, 1) * top}.store(v);
}

INLINE void extremes(Pixel& v, int channels, int among) {
    real top = v[0], bottom = top;
    EACH_CHANNEL(c, among) top = most(top, v[c]), bottom = least(bottom, v[c]);
    EACH_CHANNEL(c, among) top = or_nan(top, v[c]), bottom = or_nan(bottom, v[c]);
    EACH_CHANNEL(c, channels + 2) if (c >= channels) v[c] = c == channels ? top : bottom;
}

NOINLINE real raised(real value, real exponent) { return exponent == 3 ? value * value * value : pow(value, exponent); }

// Where values lie among a histogram's bins.
struct Bins {
    int count;
    float low, scale;

    INLINE explicit Bins(const double* histogram)
        : count(histogram[BINS]), low(histogram[LOW]), scale(histogram[SCALE]) {}
    INLINE float position(float value) const { return fminf(fmaxf((value - low) * scale, 0.f), count - 1); }
};

// The two entries of a list that a position lies between, and the second one's weight.
struct Between {
    int first, second;
    float weight;

    INLINE Between(float position, int count) {
        position = clamped<float>(position, 0, count - 1);
        first = position, second = least(first + 1, count - 1), weight = position - first;
    }
    INLINE real in(const float* table) const { return blend(__ldg(table + first), __ldg(table + second), weight); }
};

NOINLINE real between_tiles(const float* tables, int bins, int across, Between bin, Between row, Between column) {
    auto along = [&](i64 i) {
        const float* band = tables + i * across * bins;
        return blend(bin.in(band + column.first * bins), bin.in(band + column.second * bins), column.weight);
    };
    return blend(along(row.first), along(row.second), row.weight);
}

INLINE void look_up(const double* q, Position at, Pixel& v) {
    const Bins bins(q);
    const int down = q[TILES_Y], across = q[TILES_X], channels = q[CHANNELS];
    const bool tiled = down * across > 1;
    const real scale = q[SCALE], low = q[LOW];
    Between row(0, 1), column(0, 1);
    if (tiled) {
        row = Between(index_on(q + LOOKUP_AXES, at) / (float)q[TILE_HEIGHT] - 0.5f, down);
        column = Between(index_on(q + LOOKUP_AXES + AXIS_LENGTH, at) / (float)q[TILE_WIDTH] - 0.5f, across);
    }
    EACH_CHANNEL(c, channels) {
        const float* tables = (const float*)(i64)q[LOOKUP_TABLES] + (i64)c * down * across * bins.count;
        const float position = bins.position(v[c]);
        const Between bin(q[LOOKUP_SMOOTH] ? position : rintf(position), bins.count);
        v[c] =
            fma(tiled ? between_tiles(tables, bins.count, across, bin, row, column) : bin.in(tables), 1 / scale, low);
    }
}
