// Copies pixels without converting them, so that values of any dtype stay exact.

// Where a pixel comes from: `fill` unless that is null, and otherwise an address in the source.
struct Origin {
    i64 address;
    const double* fill;
};

// `find(origins)` is called only if the tile is not all margin.
template <class Find> INLINE void move_pixels(const Stage& stage, const Tile& tile, Find find) {
    Origin origins[OWNED] = {};
    i64 at[OWNED];
    if (tile.makes_any()) find(origins);
    EACH_PIXEL(p) {
        at[p] = tile.dest(stage, p);
        if (!tile.makes(p)) origins[p].fill = parameters(stage) + stage.margin_at;
    }
    const int channels = stage.source_channels;
    const i64 gap = stage.dest_c;
    with_type(stage.dest_type, [&](auto stored) {
        typedef decltype(stored) T;
        ROLLED for (int c = 0; c < channels; c++) {
            const i64 offset = channel_offset(stage, c);
            T values[OWNED] = {};  // All the loads are under way before the first store.
            EACH_PIXEL(p) if (tile.writes(p)) {
                values[p] = origins[p].fill ? encode<T>(origins[p].fill[c]) : load<T>(origins[p].address + offset);
            }
            EACH_PIXEL(p) if (tile.writes(p)) *(T*)(at[p] + c * gap) = values[p];
        }
    });
}
