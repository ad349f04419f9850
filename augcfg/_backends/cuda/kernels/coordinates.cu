// Maps an output pixel to a point in the source, in `double`. Each of the merged warps is a link of a chain.

struct Point { double x, y, z; };

INLINE i64 link_length(const Stage& stage) { return LINK_FILL + source_channels(stage); }
INLINE const double* link_at(const Stage& stage, int index) {
    return parameters(stage) + 2 + index * link_length(stage);
}

// Piecewise linear. `axis` is the first slope, and then each knot with what it adds to the slope.
INLINE double stretched(const double* axis, int knots, double x) {
    double moved = axis[0] * x;
    for (int i = 0; i < knots; i++) moved = fma(most(x - axis[1 + 2 * i], 0.0), axis[2 + 2 * i], moved);
    return moved;
}

// The four nodes of a ripple's lattice around a coordinate: the first one's place, and their weights.
struct Nodes {
    u32 place;
    double fraction;

    INLINE Nodes(const double* axis, double x, u32 step) {
        double position = clamped(x * axis[0] + axis[1], -0x1p60, 0x1p60), cell = floor(position);
        place = (u32)((i64)cell - 1) * step, fraction = position - cell;
    }

    INLINE double weight(int i) const {
        const double t = i % 2 ? fraction : 1 - fraction;
        return i == 0 || i == 3 ? t * t * t * (1.0 / 6) : fma(t * t, t / 2 - 1, 2.0 / 3);
    }
};

INLINE Point rippled(const double* q, Point at, bool deep) {
    const u32 key = q[0], shift = q[1] ? 0 : NODE_BITS, mask = (1 << NODE_BITS) - 1;
    const double *along = q + 2, *down = q + 5, *through = deep ? q + 8 : along;
    const Nodes x(along, at.x, LATTICE_STEPS_0), y(down, at.y, LATTICE_STEPS_1), z(through, at.z, LATTICE_STEPS_2);
    double sums[3] = {};
    ROLLED for (int k = 0; k < (deep ? 4 : 1); k++) {
        const u32 layer = deep ? z.place + k * (u32)LATTICE_STEPS_2 : 0;
        const double layer_weight = deep ? z.weight(k) : 1;
        ROLLED for (int j = 0; j < 4; j++) {
            const u32 row = layer + y.place + j * (u32)LATTICE_STEPS_1;
            const double row_weight = y.weight(j) * layer_weight;
            UNROLL for (int i = 0; i < 4; i++) {
                u32 bits = pixel_hash(key, 0, 0, row + x.place + i * (u32)LATTICE_STEPS_0);
                double weight = row_weight * x.weight(i);
                UNROLL for (int a = 0; a < 3; a++) if (a < 2 || deep) {
                    sums[a] = fma(weight, (double)(bits >> a * shift & mask), sums[a]);
                }
            }
        }
    }
    auto moved = [&](double from, const double* axis, double sum) {
        return from + axis[2] * (sum * (1 / NODE_MIDDLE) - 1);
    };
    return {moved(at.x, along, sums[0]), moved(at.y, down, sums[1]), deep ? moved(at.z, through, sums[2]) : at.z};
}

// Where a coordinate lies on one axis of a mesh.
struct OnMesh {
    int cell;
    double fraction;

    INLINE OnMesh(double x, double cells, double frequency) {
        const double position = least(most(x * frequency, 0.0), cells), first = least(floor(position), cells - 1);
        cell = first, fraction = position - first;
    }

    // Catmull and Rom's.
    INLINE double weight(int i) const {
        const double t = i < 2 ? fraction : 1 - fraction;
        return i == 0 || i == 3 ? -0.5 * t * (1 - t) * (1 - t) : fma(t * t, fma(t, 1.5, -2.5), 1.0);
    }
};

INLINE Point meshed(const double* q, Point at) {
    const OnMesh x(at.x, q[0], q[2]), y(at.y, q[1], q[3]);
    const bool spline = q[4] == SPLINE;
    const int side = spline ? 4 : 2, pitch = (int)q[0] + side - 1;
    const double u = x.fraction, v = y.fraction, both = q[4] == TRIANGLES ? least(u, v) : u * v;
    ROLLED for (int j = 0; j < side; j++) ROLLED for (int i = 0; i < side; i++) {
        const double* move = q + MESH_MOVES + 2 * ((y.cell + j) * pitch + x.cell + i);
        const double flat = i != j ? (i ? u : v) - both : i ? both : 1 - u - v + both;
        const double weight = spline ? x.weight(i) * y.weight(j) : flat;
        at.x = fma(weight, move[0], at.x), at.y = fma(weight, move[1], at.y);
    }
    return at;
}

// A coordinate's cell on one axis of a shuffle, whose larger cells come first.
INLINE int shuffled_cell(const double* axis, double x) {
    return least(most(floor(most(x / (axis[1] + 1), (x - axis[2]) / axis[1])), 0.0), axis[0] - 1);
}

NOINLINE Point distorted(const double* distortion, Point at, bool deep) {
    const double* q = distortion + DISTORTION_VALUES;
    auto scaled = [&](double gain) { return Point{q[0] + (at.x - q[0]) * gain, q[1] + (at.y - q[1]) * gain, at.z}; };
    switch ((int)distortion[0]) {
        case PROJECTION: at = scaled(1 / most(1 + q[2] * (at.x - q[0]) + q[3] * (at.y - q[1]), LEAST_DIVISOR)); break;
        case RADIAL: {
            double x = (at.x - q[0]) * q[2], y = (at.y - q[1]) * q[3], squared = x * x + y * y;
            at = scaled(1 + squared * (q[4] + squared * q[5]));
            break;
        }
        case STRETCH: {
            const int knots = q[0], length = 1 + 2 * knots;
            at.x = stretched(q + 1, knots, at.x), at.y = stretched(q + 1 + length, knots, at.y);
            if (deep) at.z = stretched(q + 1 + 2 * length, knots, at.z);
            break;
        }
        case SHUFFLE: {
            const int cell = shuffled_cell(q + 3, at.y) * (int)q[0] + shuffled_cell(q, at.x);
            at.x += q[SHUFFLE_SHIFTS + 2 * cell], at.y += q[SHUFFLE_SHIFTS + 2 * cell + 1];
            break;
        }
        case RIPPLE: at = rippled(q, at, deep); break;
        case MESH: at = meshed(q, at); break;
    }
    auto bounded = [](double x) { return fmin(fmax(x, -(double)MAX_COORDINATE), (double)MAX_COORDINATE); };
    return {bounded(at.x), bounded(at.y), bounded(at.z)};
}

// Clamps a coordinate to the centres of a window's outer pixels, and returns how much of its pixel comes from inside.
INLINE real enter_window(double& at, double extent, bool nearest) {
    double share =
        nearest ? at >= -NEAREST_BIAS && at < extent - NEAREST_BIAS : clamped(least(at, extent - at) + 0.5, 0.0, 1.0);
    at = least(most(at, 0.5), extent - 0.5);
    return share;
}

// Calls `leave(share, fill)` at each link but the last, if only that share of the pixel comes from the link's input.
template <class Leave> INLINE Point map_point(const Stage& stage, const Tile& tile, int p, Leave leave) {
    const bool nearest = parameters(stage)[0] == NEAREST, deep = stage.ndim == 3;
    const int links = parameters(stage)[1];
    const double* distortion = link_at(stage, links);
    Point at = {tile.made_x(p) + 0.5, tile.made_y(p) + 0.5, tile.z + 0.5};
    ROLLED for (int index = 0;; index++) {
        const double *link = link_at(stage, index), *size = link + LINK_SIZE;
        auto along = [&](const double* m) {
            return fma(at.x, m[0], fma(at.y, m[1], deep ? fma(at.z, m[2], m[3]) : m[3]));
        };
        at = {along(link), along(link + 4), deep ? along(link + 8) : at.z};
        if (index == (int)distortion[DISTORTION_LINK]) at = distorted(distortion, at, deep);
        if (index == links - 1) return at;
        real share = enter_window(at.x, size[0], nearest) * enter_window(at.y, size[1], nearest);
        if (deep) share *= enter_window(at.z, size[2], nearest);
        if (share < 1) leave(share, link + LINK_FILL);
    }
}

INLINE const double* last_link(const Stage& stage) { return link_at(stage, (int)parameters(stage)[1] - 1); }
