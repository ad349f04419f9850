// A block makes a square tile of the core's output, and each of its threads a few of the tile's pixels.

constexpr int BANDS = THREADS / SIDE;
static_assert(BANDS * OWNED == SIDE, "the threads must cover a tile");

#define EACH_PIXEL(p) UNROLL for (int p = 0; p < OWNED; p++)

// Part of one axis of a tile.
struct Range {
    int low, high;
    INLINE Range(i64 from, i64 to, i64 origin)
        : low(clamped<i64>(from - origin, 0, SIDE)), high(clamped<i64>(to - origin, 0, SIDE)) {}
    INLINE bool has(int i) const { return low <= i && i < high; }
    INLINE int nearest(int i) const { return most(least(i, high - 1), low); }
};

struct Tile {
    u32 thread = threadIdx.x, across, down;
    i64 z, top, left;
    Range rows, columns, made_rows, made_columns;  // What is written, and the part of that which is not margin.
    bool turned;  // Neighbouring threads go along whichever axis is contiguous in the target.

    INLINE Tile(const Job& job, u32 piece)
        : across((job.high_x - job.low_x + SIDE - 1) / SIDE), down((job.high_y - job.low_y + SIDE - 1) / SIDE),
          z(job.low_z + piece / across / down), top(job.low_y + (i64)(piece / across % down) * SIDE),
          left(job.low_x + (i64)(piece % across) * SIDE), rows(job.low_y, job.high_y, top),
          columns(job.low_x, job.high_x, left),
          made_rows(job.valid_low_y, job.valid_low_z <= z && z < job.valid_high_z ? job.valid_high_y : top, top),
          made_columns(job.valid_low_x, job.valid_high_x, left),
          turned(most(job.target_y, -job.target_y) < most(job.target_x, -job.target_x)) {}

    // A copy that the compiler knows nothing of, so what follows from it is not worked out early and held in registers.
    INLINE Tile afresh() const {
        Tile copy = *this;
        asm volatile("" : "+r"(copy.thread));
        return copy;
    }

    INLINE int row(int p) const { return turned ? thread % SIDE : thread / SIDE + p * BANDS; }
    INLINE int column(int p) const { return turned ? thread / SIDE + p * BANDS : thread % SIDE; }
    INLINE bool writes(int p) const { return row(p) < rows.high && column(p) < columns.high; }
    INLINE bool makes(int p) const { return made_rows.has(row(p)) && made_columns.has(column(p)); }
    INLINE bool makes_any() const { return made_rows.low < made_rows.high && made_columns.low < made_columns.high; }

    // A thread with no pixel of its own repeats the nearest one, so only stores need a condition.
    INLINE i64 y(int p) const { return top + rows.nearest(row(p)); }
    INLINE i64 x(int p) const { return left + columns.nearest(column(p)); }
    INLINE i64 made_y(int p) const { return top + made_rows.nearest(row(p)); }
    INLINE i64 made_x(int p) const { return left + made_columns.nearest(column(p)); }

    INLINE i64 target(const Job& job, int p) const {
        return job.target + z * job.target_z + y(p) * job.target_y + x(p) * job.target_x;
    }
};

// The address that a pixel of the core's input has, wherever it lies.
INLINE i64 source_of(const Job& job, i64 z, i64 y, i64 x, int policy) {
    return job.source + fold(z - job.skipped_z, job.depth, policy) * job.source_z +
           fold(y - job.skipped_y, job.height, policy) * job.source_y +
           fold(x - job.skipped_x, job.width, policy) * job.source_x;
}
