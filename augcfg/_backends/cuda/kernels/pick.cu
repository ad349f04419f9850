// Nearest-neighbour warps that only copy pixels, so that masks of any dtype keep their exact values.

INLINE Origin origin_of(const Stage& stage, const Tile& tile, int p) {
    const double* fill = nullptr;
    const Point point = map_point(stage, tile, p, [&](real, const double* met) { fill = fill ? fill : met; });
    const double* link = last_link(stage);
    const int policy = link[LINK_POLICY];
    auto offset = [&](double at, i64 skipped, i64 extent, i64 stride) {
        const i64 index = (i64)floor(at + NEAREST_BIAS) - skipped, folded = fold(index, extent, policy);
        if (policy == PAD && folded != index && !fill) fill = link + LINK_FILL;
        return folded * stride;
    };
    i64 address = stage.source + offset(point.x, stage.skipped_x, stage.width, stage.source_x);
    address += offset(point.y, stage.skipped_y, stage.height, stage.source_y);
    address += offset(point.z, stage.skipped_z, stage.depth, stage.source_z);
    return {address, fill};
}

INLINE void work(const Stage& stage, u32 piece, real*) {
    const Tile& tile = tile_of(stage, piece);
    move_pixels(stage, tile, [&](Origin(&origins)[OWNED]) {
        one_by_one(tile, origins, [&](int p) { return origin_of(stage, tile, p); });
    });
}
