// Runs dropout on a mask that is already in the target, and writes only the labels that it replaces.

INLINE void work(const Job& job, u32 piece, real* scratch) {
    const Tile& tile = tile_of(job, piece);
    Values v;
    EACH_PIXEL(p) {
        v[p] = Pixel::place(scratch, p);
        EACH_CHANNEL(c, job.source_channels) v[p][c] = __uint_as_float(0x7FC00000);
    }
    run_program(job, tile, v);
    EACH_PIXEL(p) if (tile.writes(p)) store_any(job, tile.target(job, p), v[p], true);
}
