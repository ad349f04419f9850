// The mean of the picture and its enlarged copies, which are sampled linearly with an `edge` border.

// The two taps on one axis of a copy.
struct Pair {
    i64 offsets[2];
    real share;

    INLINE Pair(i64 index, double centre, double scale, i64 skipped, i64 extent, i64 stride) {
        const double at = rint(((index + 0.5 - centre) * scale + centre - 0.5) * ZOOM_PARTS) * (1 / ZOOM_PARTS);
        UNROLL for (int i = 0; i < 2; i++) {
            offsets[i] = clamped<i64>((i64)floor(at) + i - skipped, 0, extent - 1) * stride;
        }
        share = at - floor(at);
    }

    // A tap of no weight adds nothing, even if it is NaN.
    INLINE Quad between(Quad near, const Quad& far) const {
        if (share > 0) EACH_OF_QUAD(c) near.c[c] = fma(far.c[c], share, near.c[c] * (1 - share));
        return near;
    }
};

template <class Reader> INLINE Quad zoomed_at(const Stage& stage, const Reader& read, i64 z, i64 y, i64 x) {
    const double* q = parameters(stage);
    const int copies = q[3];
    const i64 slice = source_of(stage, z, stage.skipped_y, stage.skipped_x, EDGE);
    Quad total = read(source_of(stage, z, y, x, EDGE));
    ROLLED for (int copy = 0; copy < copies; copy++) {
        const double scale = 1 / (1 + copy * q[2]);
        const Pair along(x, q[0], scale, stage.skipped_x, stage.width, stage.source_x);
        const Pair down(y, q[1], scale, stage.skipped_y, stage.height, stage.source_y);
        auto on_row = [&](int j) {
            const i64 row = slice + down.offsets[j];
            return along.between(read(row + along.offsets[0]), read(row + along.offsets[1]));
        };
        const Quad value = down.between(on_row(0), on_row(1));
        EACH_OF_QUAD(c) total.c[c] += value.c[c];
    }
    EACH_OF_QUAD(c) total.c[c] /= copies + 1;
    return total;
}

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    run_stage(stage, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) {
        one_by_one(tile, out, [&](int p) { return zoomed_at(stage, read, tile.z, tile.made_y(p), tile.made_x(p)); });
    });
}
