// The stage that only crops, pads, flips and turns.

INLINE void work(const Job& job, u32 piece, real*) {
    const Tile& tile = tile_of(job, piece);
    const int policy = parameters(job)[0];
    move_pixels(job, tile, [&](Origin(&origins)[OWNED]) {
        EACH_PIXEL(p) origins[p].address = source_of(job, tile.z, tile.made_y(p), tile.made_x(p), policy);
    });
}
