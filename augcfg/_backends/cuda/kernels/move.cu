// The stage that only crops, pads, flips and turns.

INLINE void work(const Stage& stage, u32 piece, real*) {
    const Tile& tile = tile_of(stage, piece);
    const int policy = parameters(stage)[0];
    move_pixels(stage, tile, [&](Origin(&origins)[OWNED]) {
        EACH_PIXEL(p) origins[p].address = source_of(stage, tile.z, tile.made_y(p), tile.made_x(p), policy);
    });
}
