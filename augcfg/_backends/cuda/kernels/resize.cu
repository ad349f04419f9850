// Separable resizing, with or without antialiasing. Taps outside the input are dropped, and the rest renormalised.

constexpr real LEAST_TAP = WIDE ? LEAST_WEIGHT : 0x1p-22;  // In `float`, a distance of 1 may be this far off.

struct Resizing {
    const Job& job;
    const Tile& tile;
    int taps;
    real shrinks[3];

    INLINE Resizing(const Job& job, const Tile& tile) : job(job), tile(tile), taps(parameters(job)[0]) {
        UNROLL for (int axis = 0; axis < 3; axis++) shrinks[axis] = 1 / (real)stretch(axis);
    }

    INLINE double stretch(int axis) const { return parameters(job)[1] ? most(parameters(job)[2 + axis], 1.0) : 1; }

    INLINE Span span(int axis, int i) const {
        const i64 index =
            on_axis(axis, tile.z, tile.top + tile.made_rows.nearest(i), tile.left + tile.made_columns.nearest(i));
        const double extent = on_axis(axis, job.depth, job.height, job.width), support = taps / 2 * stretch(axis);
        const double* q = parameters(job);
        const i64 skipped = on_axis(axis, job.skipped_z, job.skipped_y, job.skipped_x);
        const double centre = (index + 0.5) * q[2 + axis] + q[5 + axis] - skipped - 0.5;
        const double first = clamped(floor(centre - support) + 1, 0.0, extent - 1);
        const double end = clamped(ceil(centre + support), first + 1, extent);
        Span span = {(int)first, (int)(end - first), 0, (real)(first - centre), 1};
        double total = 0;
        for (int k = 0; k < span.count; k++) total += weight(axis, span, k);
        if (total == 0) return {span.first, 1, 0, 0, 1};
        span.gain = 1 / (real)total;
        return span;
    }

    INLINE real weight(int axis, const Span& span, int k) const {
        const real raw = filter_weight((k + span.phase) * on_axis(axis, shrinks[0], shrinks[1], shrinks[2]), taps);
        return fabs(raw) > LEAST_TAP ? raw * span.gain : 0;
    }

    INLINE i64 offset(int axis, int index) const {
        return (axis ? 0 : job.source) + index * on_axis(axis, job.source_z, job.source_y, job.source_x);
    }
};

INLINE void work(const Job& job, u32 piece, real* scratch) {
    const Tile& tile = tile_of(job, piece);
    run_stage(job, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) {
        add_filtered(Resizing(job, tile), read, tile, out);
    });
}
