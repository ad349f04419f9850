// The instructions for a camera's faults and for snow on the ground.

#if EFFECTS
INLINE float log_gamma(const double* shape, float normal, u32 bits) {
    const float root = fmaxf(fmaf(normal, shape[1], shape[0]), LEAST_ROOT);
    return fmaf(logf(to_unit(bits)), shape[3], logf(root * root * root * (float)shape[2]));
}

NOINLINE float added_noise(const double* q, u32 stream, u32 place) {
    const int distribution = q[ADDED_DISTRIBUTION];
    auto hash = [&](int which) { return pixel_hash(q[0], q[1], stream + which, place); };
    const float first = to_unit(hash(0)), second = to_unit(hash(1));
    if (distribution == ADDED_UNIFORM) return 2 * first - 1;
    if (distribution == ADDED_LAPLACE) return logf(first / second);
    const float radius = sqrtf(-2 * logf(first)), normal = radius * cospif(2 * second);
    if (distribution == ADDED_NORMAL) return normal;
    const float a = log_gamma(q + ADDED_SHAPES, normal, hash(2));
    const float b = log_gamma(q + ADDED_SHAPES + SHAPE_LENGTH, radius * cospif(2 * second - 0.5f), hash(3));
    return 2 / (expf(b - a) + 1) - 1;
}

INLINE void add_noise(const double* q, Position at, Pixel& v, int channels) {
    const Noise noise(q);
    real unscaled = 0;
    EACH_CHANNEL(c, channels) {
        if (noise.is_new(c)) unscaled = added_noise(q, 4 * c, noise.place(at));
        const real added = fma(unscaled, (real)q[ADDED_MEANS + channels + c], (real)q[ADDED_MEANS + c]);
        v[c] = fma(v[c], fma(added, -(real)q[ADDED_FADE], (real)1), added);
    }
}

INLINE void cubic_curve(const double* q, Pixel& v, int channels) {
    EACH_CHANNEL(c, channels) v[c] *= fma(fma(v[c], (real)q[2 * channels + c], (real)q[channels + c]), v[c], (real)q[c]);
}

INLINE void bleach(const double* q, Pixel& v) {
    const int colors = q[0];
    real high = v[0], low = high;
    EACH_CHANNEL(c, colors) high = or_nan(most(high, v[c]), v[c] + high), low = least(low, v[c]);
    const real light = (high + low) / 2, top = q[3];
    if (!((q[4] ? (real)(float)light : light) < (real)q[1])) return;
    const real lifted = least(light * (real)q[2], top), room = least(light, top - light);
    const real chroma_gain = room > 0 ? least(lifted, top - lifted) / room : 0;
    EACH_CHANNEL(c, colors) v[c] = fma(v[c] - light, chroma_gain, lifted);
}

INLINE void with_products(const double* q, Pixel& v, int channels) {
    real total = 0;
    EACH_CHANNEL(c, channels) if (q[c] != 0) total = fma(v[c], (real)q[c], total);
    EACH_CHANNEL(c, 2 * channels) v[c] = c < channels ? fma(total, (real)0, v[c]) : v.any(c - channels) * total;
}

INLINE void add_covariance(const double* q, Pixel& v, int channels) {
    const double* sums = (const double*)(i64)q[0];
    auto mean = [&](int c) { return q[2] ? __ldg(sums + 2 * c) / fmax(__ldg(sums + 2 * c + 1), 1.0) : __ldg(sums + c) / q[1]; };
    const int changed = q[3];
    double along = 0;
    ROLLED for (int c = 0; c < changed; c++) along += mean(c) * q[4 + c];
    EACH_CHANNEL(c, changed) v[c] += (real)(mean(channels + c) - mean(c) * along);
}
#endif
