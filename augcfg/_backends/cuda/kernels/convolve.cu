// Sums of separable filters.

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    run_stage(stage, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) {
        const double* deep = parameters(stage) + 4;
        ROLLED for (int terms = parameters(stage)[0]; terms > 0; terms--) {
            const double *down = after_window(deep), *along = after_window(down);
            add_filtered(Windows::of(stage, tile, deep, down, along), read, tile, out);
            deep = after_window(along);
        }
    });
}
