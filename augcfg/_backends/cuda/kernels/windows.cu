// A filter of one centred window for each axis, with a `reflect_101` border. A window is its radius and its weights.

INLINE const double* after_window(const double* window) { return window + 2 * (int)window[0] + 2; }

// One axis of the filter's input. `origin` is where the tile starts on it.
struct Axis {
    const double* window;
    int origin, extent;
    i64 stride;
};

struct Windows {
    i64 address;
    Axis z, y, x;

    // The filter whose input is the stage's source.
    INLINE static Windows of(const Stage& stage, const Tile& tile, const double* deep, const double* down,
            const double* along) {
        return {stage.source,
                {deep, (int)(tile.z - stage.skipped_z), (int)stage.depth, stage.source_z},
                {down, (int)(tile.top - stage.skipped_y), (int)stage.height, stage.source_y},
                {along, (int)(tile.left - stage.skipped_x), (int)stage.width, stage.source_x}};
    }

    // Zeros at the ends are left out: a dense kernel is a term for each row, whose vertical window is a single 1.
    INLINE Span span(int axis, int i) const {
        const Axis own = on_axis(axis, z, y, x);
        int radius = own.window[0], low = 0, high = 2 * radius + 1;
        while (low < high && own.window[1 + low] == 0) low++;
        while (low < high && own.window[high] == 0) high--;
        return {own.origin + i - radius + low, high - low, low, 0, 1};
    }

    INLINE real weight(int axis, const Span& span, int k) const {
        return on_axis(axis, z, y, x).window[1 + span.skipped + k];
    }

    INLINE i64 offset(int axis, int index) const {
        const Axis own = on_axis(axis, z, y, x);
        return (axis ? 0 : address) + fold(index, own.extent, REFLECT_101) * own.stride;
    }
};
