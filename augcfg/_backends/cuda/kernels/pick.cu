// Nearest-neighbour warps that only move pixels, as masks need.

INLINE Origin origin_of(const Job& job, const Tile& tile, int p) {
    const double* fill = nullptr;
    const Point point = trace(job, tile, p, [&](real, const double* met) { fill = fill ? fill : met; });
    const double* link = last_link(job);
    const int policy = link[LINK_POLICY];
    auto offset = [&](double at, i64 skipped, i64 extent, i64 stride) {
        const i64 index = (i64)floor(at + NEAREST_BIAS) - skipped, folded = fold(index, extent, policy);
        if (policy == PAD && folded != index && !fill) fill = link + LINK_FILL;
        return folded * stride;
    };
    i64 address = job.source + offset(point.x, job.skipped_x, job.width, job.source_x);
    address += offset(point.y, job.skipped_y, job.height, job.source_y);
    address += offset(point.z, job.skipped_z, job.depth, job.source_z);
    return {address, fill};
}

INLINE void work(const Job& job, u32 piece, real*) {
    const Tile& tile = tile_of(job, piece);
    move_pixels(job, tile, [&](Origin(&origins)[OWNED]) {
        one_by_one(tile, origins, [&](int p) { return origin_of(job, tile, p); });
    });
}
