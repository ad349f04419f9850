// Runs dropout on a mask that is already in the destination. Pixels start as NaN, and only those replaced are written.

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    Values v;
    EACH_PIXEL(p) {
        v[p] = Pixel::place(scratch, p);
        EACH_CHANNEL(c, stage.source_channels) v[p][c] = __uint_as_float(0x7FC00000);
    }
    run_program(stage, tile, v);
    EACH_PIXEL(p) if (tile.writes(p)) store_any(stage, tile.dest(stage, p), v[p], true);
}
