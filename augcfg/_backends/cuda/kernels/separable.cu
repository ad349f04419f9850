// A separable filter over a tile. Taps and weights are worked out once for each of its rows and columns. The source's
// rows are then filtered horizontally into shared memory, a tile's height at a time, and each pixel sums those
// that it needs. So any number of rows fits, and none is filtered twice within a tile.
//
// A filter has `span(axis, i)` for the tile's `i`th index on an axis (0 is z), `weight(axis, span, k)` for that span's
// `k`th tap, and `offset(axis, index)`, whose sum over the axes is an address. Spans never move backwards.

constexpr int KEPT_TAPS = WIDE ? 12 : 16;  // A block has 48 KB of shared memory.

// The taps of one output index. Only windows use `skipped`, and only resizing uses `phase` and `gain`.
struct Span {
    int first, count, skipped;
    real phase, gain;
};

__shared__ Span spans[3][SIDE];
__shared__ real kept_weights[2][KEPT_TAPS][SIDE];
__shared__ real filtered[QUAD][SIDE][SIDE + 1];  // The spare column puts the rows in different banks.

template <class Filter> INLINE void prepare_taps(const Filter& filter) {
    const int lane = threadIdx.x % SIDE, band = threadIdx.x / SIDE;
    __syncthreads();
    if (band == 1 || band == 2 || threadIdx.x == 0) spans[band][lane] = filter.span(band, lane);
    __syncthreads();
    UNROLL for (int axis = 1; axis < 3; axis++) {
        const Span& span = spans[axis][lane];
        for (int k = band; k < least(span.count, KEPT_TAPS); k += BANDS) {
            kept_weights[axis - 1][k][lane] = filter.weight(axis, span, k);
        }
    }
    __syncthreads();
}

template <class Filter> INLINE real tap_weight(const Filter& filter, int axis, int i, int k) {
    return k < KEPT_TAPS ? kept_weights[axis - 1][k][i] : filter.weight(axis, spans[axis][i], k);
}

template <class Filter, class Reader>
INLINE void filter_rows(const Filter& filter, const Reader& read, i64 layer, int from, int to) {
    const int lane = threadIdx.x % SIDE, band = threadIdx.x / SIDE, first = spans[2][lane].first;
    i64 rows[OWNED];
    Quad sums[OWNED] = {};
    EACH_PIXEL(p) rows[p] = layer + filter.offset(1, least(from + band + p * BANDS, to - 1));
    ROLLED for (int k = 0, count = spans[2][lane].count; k < count; k++) {
        const real weight = tap_weight(filter, 2, lane, k);
        if (weight == 0) continue;
        const i64 column = filter.offset(2, first + k);
        EACH_PIXEL(p) if (from + band + p * BANDS < to) add_scaled(sums[p], read(rows[p] + column), weight);
    }
    EACH_PIXEL(p) EACH_OF_QUAD(c) if (c < read.count) filtered[c][band + p * BANDS][lane] = sums[p].c[c];
}

// Adds the filter's result to `out`. All of the block's threads must call it.
template <class Filter, class Reader>
INLINE void add_filtered(const Filter& filter, const Reader& read, const Tile& tile, Quad (&out)[OWNED]) {
    prepare_taps(filter);
    const Span deep = spans[0][0];
    const int start = spans[1][0].first, end = spans[1][SIDE - 1].first + spans[1][SIDE - 1].count;
    ROLLED for (int layer = 0; layer < deep.count; layer++) {
        const real layer_weight = filter.weight(0, deep, layer);
        ROLLED for (int from = start; from < end && layer_weight != 0; from += SIDE) {
            filter_rows(filter, read, filter.offset(0, deep.first + layer), from, least(from + SIDE, end));
            __syncthreads();
            EACH_PIXEL(p) {
                const int row = tile.row(p), column = tile.column(p), first = spans[1][row].first;
                const int to = least(first + spans[1][row].count, from + SIDE);
                ROLLED for (int i = most(first, from); i < to; i++) {
                    const real weight = tap_weight(filter, 1, row, i - first) * layer_weight;
                    if (weight == 0) continue;
                    EACH_OF_QUAD(c) if (c < read.count) {
                        out[p].c[c] = add_tap(filtered[c][i - from][column], weight, out[p].c[c]);
                    }
                }
            }
            __syncthreads();
        }
    }
}

template <class T> INLINE T on_axis(int axis, T z, T y, T x) { return axis == 0 ? z : axis == 1 ? y : x; }
