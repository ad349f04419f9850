// The instructions that map values by a frame's own statistics, or multiply them by a smooth field.

NOINLINE real mapped_by_statistics(real value, int rule, double amount, const double* found) {
    const double low = found[FOUND_LOW], high = found[FOUND_HIGH], mean = found[FOUND_MEAN];
    const double deviation = found[FOUND_DEVIATION], start = amount < 0 ? high : low, span = high > low ? high - low : 1;
    const double* second = found + FOUND_SECOND;
    if (rule == CONTRAST) return amount == 1 ? value : clamped((value - mean) * amount + mean, low, high);
    if (amount == 0 || (rule == STANDARDIZE_NONZERO && value == 0)) return value;
    if (rule == TO_UNIT) return (value - start) * amount / span;
    if (rule == FROM_UNIT) return value * amount * span + start;
    if (rule != RESTORE) return (value - mean) / (deviation > 0 ? deviation : 1);
    const double gain = second[FOUND_DEVIATION] > 0 ? deviation / second[FOUND_DEVIATION] : 1;
    return (value - second[FOUND_MEAN]) * amount * gain + mean;
}

INLINE void by_statistics(const double* q, Pixel& v, int channels) {
    const double* found = (const double*)(i64)q[0];
    EACH_CHANNEL(c, channels) v[c] = mapped_by_statistics(v[c], q[1], q[2 + c], found + (i64)c * FOUND_LENGTH);
}

NOINLINE real gain_at(const double* q, Position at, int channel) {
    const int order = q[0];
    const double *axes = q + GAIN_AXES, *term = q + GAIN_TERMS + (i64)channel * ((order + 1) * (order + 2) * (order + 3) / 6);
    const real z = (at.z - axes[0]) * axes[1], y = (at.y - axes[2]) * axes[3], x = (at.x - axes[4]) * axes[5];
    real total = 0, of_x = 1;
    ROLLED for (int i = 0; i <= order; i++, of_x *= x) {
        real of_xy = of_x;
        ROLLED for (int j = i; j <= order; j++, of_xy *= y) {
            real of_all = of_xy;
            ROLLED for (int k = j; k <= order; k++, of_all *= z) total = fma((real)*term++, of_all, total);
        }
    }
    return exp(total);
}

INLINE void smooth_gain(const double* q, Position at, Pixel& v, int channels) {
    EACH_CHANNEL(c, channels) v[c] *= gain_at(q, at, c);
}
