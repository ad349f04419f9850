// Runs a pointwise program. A block's threads all take the same path. The commonest instructions read each parameter
// once for all of a thread's pixels; the rest take a pixel at a time, which keeps a kernel small and its registers few.

INLINE void linear(Values& v, int c, real gain, real bias) { EACH_PIXEL(p) v[p][c] = fma(v[p][c], gain, bias); }

INLINE void mix_channels(const Parameter* q, Values& v, int channels) {
    const int outputs = PLAIN ? 3 : q[0];
    Values mixed;
    EACH_PIXEL(p) mixed[p] = v[p].spare();
    EACH_CHANNEL(o, outputs) {
        const Parameter* row = q + 1 + (i64)o * (channels + 1);
        real totals[OWNED];
        EACH_PIXEL(p) totals[p] = row[channels];
        EACH_CHANNEL(c, channels) {
            real weight = row[c];
            if (weight != 0) EACH_PIXEL(p) totals[p] = fma(v[p][c], weight, totals[p]);
        }
        EACH_PIXEL(p) mixed[p][o] = totals[p];
    }
    EACH_CHANNEL(o, outputs) EACH_PIXEL(p) v[p][o] = mixed[p][o];
}

INLINE void blend_with_mean(const double* q, Values& v, int channels) {
    const double* sums = (const double*)(i64)q[0];
    double mean = 0;
    EACH_CHANNEL(c, channels) {
        const double sum = q[1 + 2 * channels] ? __ldg(sums + 2 * c) / fmax(__ldg(sums + 2 * c + 1), 1.0) : __ldg(sums + c);
        mean += sum * q[1 + channels + c];
    }
    EACH_CHANNEL(c, channels) linear(v, c, q[1 + c], (1 - q[1 + c]) * mean);
}

INLINE void select_channels(const double* q, Pixel& v) {
    const int outputs = q[0];
    Pixel chosen = v.spare();
    EACH_CHANNEL(o, outputs) chosen[o] = q[1 + o] < 0 ? (real)q[1 + outputs + o] : v.any(q[1 + o]);
    EACH_CHANNEL(o, outputs) v[o] = chosen[o];
}

INLINE void weighted_sum(const double* q, Pixel& v, int channels) {
    const int images = q[0], left = channels / images;
    EACH_CHANNEL(c, left) {
        real total = v[c] * (real)q[1];
        ROLLED for (int k = 1; k < images; k++) total = fma(v.any(k * left + c), (real)q[1 + k], total);
        v[c] = total;
    }
}

INLINE void stencil(Pixel& v, int left) {
    if (v.any(2 * left) > 0) EACH_CHANNEL(c, left) v[c] = v.any(left + c);
}

INLINE bool is_nodata(real value, real nodata) { return value == nodata || (value != value && nodata != nodata); }

INLINE void weigh_valid(const double* q, Pixel& v, int channels) {
    const int together = q[1];
    int found = 0;
    EACH_CHANNEL(c, channels) found += is_nodata(v[c], q[0]);
    Pixel pairs = v.spare();
    EACH_CHANNEL(o, 2 * channels) {
        const real value = v.any(o / 2);
        const bool missing = together ? found >= together : is_nodata(value, q[0]);
        pairs[o] = missing ? (real)0 : o % 2 ? (real)1 : value;
    }
    EACH_CHANNEL(o, 2 * channels) v[o] = pairs[o];
}

INLINE void divide_by_weight(const double* q, Pixel& v, int channels) {
    EACH_CHANNEL(c, channels / 2) {
        const real weight = v.any(2 * c + 1);
        v[c] = weight >= (real)LEAST_VALID_WEIGHT ? v.any(2 * c) / weight : (real)q[0];
    }
}

// The earlier values wait in the channels after the pixel's own.
INLINE void keep_missing(bool restores, Pixel& v, int channels) {
    EACH_CHANNEL(c, 2 * channels) {
        const real other = v.any(c < channels ? c + channels : c - channels);
        if (restores ? c < channels && other != other : c >= channels) v[c] = other;
    }
}

INLINE real narrowed(real value, bool fits_float32) { return fits_float32 ? (float)value : value; }

INLINE void quantize(const double* q, Pixel& v, int channels) {
    EACH_CHANNEL(c, channels) v[c] = floor(narrowed(v[c] / (real)q[c], q[channels])) * (real)q[c];
}

INLINE void linear_above(const double* q, Pixel& v, int channels) {
    const bool fits_float32 = q[3 * channels];
    EACH_CHANNEL(c, channels) {
        const bool above = narrowed(v[c], fits_float32) >= narrowed(q[c], fits_float32);
        if (above) v[c] = fma(v[c], (real)q[channels + c], (real)q[2 * channels + c]);
    }
}

INLINE void power(const double* q, Pixel& v, int channels) {
    const real knee = q[0], slope = q[1], intercept = q[2];
    EACH_CHANNEL(c, channels) if (q[3 + c] != 1) {
        v[c] = v[c] > knee ? raised(v[c], q[3 + c]) : fma(v[c], slope, intercept);
    }
}

NOINLINE Pixel run_on_pixel(int opcode, const double* q, Position at, Pixel v, int channels) {
    switch (opcode) {
        case OP_SELECT: select_channels(q, v); break;
        case OP_WEIGHTED_SUM: weighted_sum(q, v, channels); break;
        case OP_STENCIL: stencil(v, channels / 2); break;
        case OP_WEIGH_VALID: weigh_valid(q, v, channels); break;
        case OP_DIVIDE_BY_WEIGHT: divide_by_weight(q, v, channels); break;
        case OP_KEEP_MISSING: keep_missing(q[0], v, channels); break;
        case OP_QUANTIZE: quantize(q, v, channels); break;
        case OP_LINEAR_ABOVE: linear_above(q, v, channels); break;
        case OP_POWER: power(q, v, channels); break;
        case OP_LOGARITHM: EACH_CHANNEL(c, (int)q[0]) v[c] = q[1] ? exp(v[c]) : log(v[c]); break;
        case OP_EXTREMES: extremes(v, channels, q[0]); break;
        case OP_TO_HSV: to_hsv(v); break;
        case OP_FROM_HSV: from_hsv(v, q[0]); break;
        case OP_SCALE_HSV: scale_hsv(q, v); break;
        case OP_LOOKUP: look_up(q, at, v); break;
        case OP_BY_STATISTICS: by_statistics(q, v, channels); break;
        case OP_SMOOTH_GAIN: smooth_gain(q, at, v, channels); break;
        case OP_GAUSSIAN: gaussian(q, at, v, channels); break;
        case OP_UNIFORM_GAIN: uniform_gain(q, at, v, channels); break;
        case OP_POISSON: poisson(q, at, v, channels); break;
        case OP_HOLES:
        case OP_GRID: fill_holes(q, at, v, channels, opcode == OP_GRID); break;
#if EFFECTS
        case OP_OVERLAY: overlay(q, at, v, channels); break;
        case OP_ADD_NOISE: add_noise(q, at, v, channels); break;
        case OP_CUBIC: cubic_curve(q, v, channels); break;
        case OP_BLEACH: bleach(q, v); break;
        case OP_WITH_PRODUCTS: with_products(q, v, channels); break;
        case OP_ADD_COVARIANCE: add_covariance(q, v, channels); break;
#endif
    }
    return v;
}

INLINE void run_program(const Stage& stage, const Tile& tile, Values& v) {
    int channels = source_channels(stage);
    const Parameter* next = margin_of(stage) + (stage.program_at - stage.margin_at);
    const Parameter* end = margin_of(stage) + (stage.program_end - stage.margin_at);
    ROLLED while (next < end) {
        const int opcode = next[0];
        const Parameter* q = next + 2;
        next += (int)next[1];
        switch (opcode) {
            case OP_LINEAR: EACH_CHANNEL(c, channels) linear(v, c, q[c], q[channels + c]); break;
            case OP_CLAMP: {
                const real low = q[0], high = q[1];
                EACH_CHANNEL(c, channels) EACH_PIXEL(p) v[p][c] = clamped(v[p][c], low, high);
                break;
            }
            case OP_MIX: mix_channels(q, v, channels); break;
#if !PLAIN
            case OP_BLEND_WITH_MEAN: blend_with_mean(q, v, channels); break;
            case OP_ROUND: EACH_CHANNEL(c, channels) EACH_PIXEL(p) v[p][c] = rint(narrowed(v[p][c], q[0])); break;
            case OP_SHIFT_HUE: EACH_PIXEL(p) shift_hue(v[p], 6 * q[0]); break;
            case OP_SALT_AND_PEPPER: salt_and_pepper(q, tile, v, channels); break;
            default: EACH_PIXEL(p) v[p] = run_on_pixel(opcode, q, {tile.z, tile.y(p), tile.x(p)}, v[p], channels);
#endif
        }
        if (PLAIN) continue;
        if (opcode == OP_MIX || opcode == OP_SELECT) channels = q[0];
        if (opcode == OP_WEIGHTED_SUM) channels /= (int)q[0];
        if (opcode == OP_STENCIL || opcode == OP_DIVIDE_BY_WEIGHT) channels /= 2;
        if (opcode == OP_WEIGH_VALID || (EFFECTS && opcode == OP_WITH_PRODUCTS)) channels *= 2;
        if (opcode == OP_EXTREMES) channels += 2;
    }
}

// Runs a whole stage on a tile: `core` makes the pixels, the program runs on them, and they are stored.
template <class Core> INLINE void run_stage(const Stage& stage, const Tile& tile, real* scratch, Core core) {
    Values v;
    make_values(stage, tile, scratch, v, core);
    run_program(stage, tile, v);
    store_values(stage, tile, v);
}
