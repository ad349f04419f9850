// Sums of separable filters.

INLINE void work(const Job& job, u32 piece, real* scratch) {
    const Tile& tile = tile_of(job, piece);
    run_stage(job, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) {
        const double* deep = parameters(job) + 4;
        ROLLED for (int terms = parameters(job)[0]; terms > 0; terms--) {
            const double *down = after_window(deep), *along = after_window(down);
            add_filtered(Windows::of(job, tile, deep, down, along), read, tile, out);
            deep = after_window(along);
        }
    });
}
