// Each channel's greatest or least value under a shape, with an `edge` border. Any NaN there is the result.

template <class Reader> INLINE Quad extreme_at(const Stage& stage, const Reader& read, i64 z, i64 y, i64 x) {
    const double *q = parameters(stage), *end = q + EXTREME_RUNS + 3 * (int)q[3];
    const bool greatest = q[0];
    Quad best = read(source_of(stage, z, y, x, EDGE));
    ROLLED for (const double* run = q + EXTREME_RUNS; run < end; run += 3) {
        const i64 row = source_of(stage, z, y + (int)run[0], stage.skipped_x, EDGE);
        ROLLED for (int i = run[1], last = run[2]; i <= last; i++) {
            const Quad quad = read(row + clamped<i64>(x + i - stage.skipped_x, 0, stage.width - 1) * stage.source_x);
            EACH_OF_QUAD(c) {
                const real value = quad.c[c];
                if (value != value || (greatest ? value > best.c[c] : value < best.c[c])) best.c[c] = value;
            }
        }
    }
    return best;
}

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    run_stage(stage, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) {
        one_by_one(tile, out, [&](int p) { return extreme_at(stage, read, tile.z, tile.made_y(p), tile.made_x(p)); });
    });
}
