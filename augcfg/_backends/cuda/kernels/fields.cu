// Overlays, and the fields that weigh them. `fields.py` has the order of the parameters.

#if EFFECTS
INLINE real in_unit(real value) { return clamped<real>(value, 0, 1); }
INLINE u32 lattice_hash(const double* key, u32 stream, u32 i, u32 j) {
    return pixel_hash(key[0], key[1], stream, i + j * LATTICE_ROW);
}

INLINE real disc_at(const double* q, double x, double y) {
    const double square = (x - q[0]) * (x - q[0]) + (y - q[1]) * (y - q[1]);
    // Unlike `radius - distance`, this loses nothing to a narrow root.
    const real t = in_unit((real)(q[2] * q[2] - square) / (sqrt((real)square) + (real)q[2]) * (real)q[3]);
    return q[4] ? t * t * (3 - 2 * t) : t;
}

INLINE real polygon_at(const double* q, double x, double y) {
    if (x < q[0] || y < q[1] || x > q[2] || y > q[3]) return 0;
    real nearest = infinity(), sign = -1;
    ROLLED for (int number = q[POLYGON_COUNT] - 1; number >= 0; number--) {
        const double* side = q + POLYGON_SIDES + number * SIDE_LENGTH;
        const double across = side[2] - side[0], down = side[3] - side[1], from_x = x - side[0], from_y = y - side[1];
        const double t = clamped((from_x * across + from_y * down) * side[4], 0.0, 1.0);
        const real off_x = from_x - t * across, off_y = from_y - t * down;
        nearest = least(nearest, off_x * off_x + off_y * off_y);
        if ((side[1] > y) != (side[3] > y) && (from_x * down < from_y * across) == (down > 0)) sign = -sign;
    }
    return in_unit(fma(sign * sqrt(nearest), (real)q[POLYGON_SHARPNESS], (real)0.5));
}

INLINE real spline_weight(real t, int point) {
    return point == 0 ? (1 - t) * (1 - t) / 2 : point == 1 ? fma(t, 1 - t, (real)0.5) : t * t / 2;
}

INLINE real clouds_at(const double* q, double x, double y) {
    real total = q[CLOUDS_MEAN];
    ROLLED for (int octave = 0; octave < (int)q[CLOUDS_COUNT]; octave++) {
        const double* own = q + CLOUDS_OCTAVES + 2 * octave;
        if (own[1] == 0) continue;
        const double u = x * own[0] + octave * OCTAVE_PHASE, w = y * own[0] + octave * OCTAVE_PHASE;
        const u32 i = (i64)floor(u), j = (i64)floor(w);
        const real across = u - floor(u), down = w - floor(w);
        real sum = 0;
        ROLLED for (int row = 0; row < 3; row++) {
            UNROLL for (int column = 0; column < 3; column++) {
                const real value = fma((real)(lattice_hash(q, octave, i + column, j + row) >> 9), (real)0x1p-22, (real)-1);
                sum = fma(value, spline_weight(across, column) * spline_weight(down, row), sum);
            }
        }
        total = fma(sum, (real)own[1], total);
    }
    return in_unit(total);
}

INLINE real specks_at(const double* q, double x, double y) {
    const double across = x * q[SPECKS_LANE] + y * q[SPECKS_LANE + 1] + q[0] * 0x1p-32;
    const double lane = floor(across), shift = lane * lane * (q[1] * 0x1p-32);
    const double along = x * q[SPECKS_CELL] + y * q[SPECKS_CELL + 1] + (shift - floor(shift));
    const u32 bits = lattice_hash(q, 0, (i64)lane, (i64)floor(along));
    if ((bits & 0xFFFF) >= (u32)q[SPECKS_BELOW]) return 0;
    const real width = q[SPECKS_WIDTH], height = q[SPECKS_HEIGHT], reach = q[SPECKS_REACH];
    const real right = (real)(across - lane) * width - reach - (bits >> 16 & 31) * (width - 2 * reach) / 31;
    const real down = (real)(along - floor(along)) * height - reach - (bits >> 21 & 63) * (height - 2 * reach) / 63;
    return in_unit(reach - (bits >> 27) * (real)q[SPECKS_RADIUS] / 62 - sqrt(right * right + down * down));
}

INLINE real field_at(int kind, const double* q, double x, double y) {
    switch (kind) {
        case FIELD_GRADIENT: return x * q[0] + y * q[1] + q[2];
        case FIELD_DISC: return disc_at(q, x, y);
        case FIELD_BELL: return exp((real)(((x - q[0]) * (x - q[0]) + (y - q[1]) * (y - q[1])) * q[2]));
        case FIELD_POLYGON: return polygon_at(q, x, y);
        case FIELD_CLOUDS: return clouds_at(q, x, y);
        default: return specks_at(q, x, y);
    }
}

INLINE void overlay(const double* q, Position at, Pixel& v, int channels) {
    const double y = index_on(q, at) + 0.5, x = index_on(q + AXIS_LENGTH, at) + 0.5;
    const double *gains = q + OVERLAY_GAINS, *field = gains + 2 * channels;
    real f = 1;
    ROLLED for (int left = q[OVERLAY_COUNT]; left > 0 && f != 0; left--, field += (int)field[1]) {
        f *= field_at(field[0], field + 2, x, y);
    }
    EACH_CHANNEL(c, channels) v[c] = fma(v[c], fma(f, (real)gains[c], (real)1), f * (real)gains[channels + c]);
}
#endif
