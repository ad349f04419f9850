// Nearest-neighbour warps that only move pixels, as masks need.

INLINE void work(const Job& job, u32 piece, real*) {
    const Tile tile(job, piece);
    move_pixels(job, tile, [&](Origin(&origins)[OWNED]) {
        const double* link = last_link(job);
        const int policy = link[LINK_POLICY];
        EACH_PIXEL(p) {
            const Point point = trace(job, tile, p, [&](real, const double* fill) {
                if (!origins[p].fill) origins[p].fill = fill;
            });
            bool inside = true;
            auto offset = [&](double at, i64 skipped, i64 extent, i64 stride) {
                i64 index = (i64)floor(at + NEAREST_BIAS) - skipped, folded = fold(index, extent, policy);
                inside &= policy != PAD || folded == index;
                return folded * stride;
            };
            i64 address = job.source + offset(point.x, job.skipped_x, job.width, job.source_x);
            address += offset(point.y, job.skipped_y, job.height, job.source_y);
            origins[p].address = address + offset(point.z, job.skipped_z, job.depth, job.source_z);
            if (!inside && !origins[p].fill) origins[p].fill = link + LINK_FILL;
        }
    });
}
