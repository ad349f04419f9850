// The unsharp mask with a threshold. A mask of strong detail is kept in shared memory, for the tile and as far around
// it as the second blur reads. The window is symmetric, so reflecting the source at its border also reflects the mask.

constexpr int MASK_SIDE = 2 * SIDE;
static_assert(SIDE + 2 * MOST_UNSHARP_RADIUS <= MASK_SIDE, "the mask must hold all that the second blur reads");

__shared__ unsigned char strong[MASK_SIDE * MASK_SIDE];  // A bit for each channel.
__device__ const double ONE_TAP[] = {0, 1};

// A reader of the mask, as zeros and ones.
struct Strong {
    int count;

    INLINE Quad operator()(i64 at) const {
        Quad quad;
        EACH_OF_QUAD(c) quad.c[c] = strong[at] >> c & 1;
        return quad;
    }
};

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    const double *q = parameters(stage), *window = q + UNSHARP_WINDOW;
    const int radius = window[0];
    const real amount = q[0], threshold = q[1], low = q[2], high = q[3];
    run_stage(stage, tile, scratch, [&](const auto& read, Quad(&out)[OWNED]) {
        Quad gains[OWNED];
        // The four quarters of the mask, and last the tile itself.
        ROLLED for (int part = 0; part < 5; part++) {
            const int down = part < 4 ? part / 2 * SIDE - radius : 0, along = part < 4 ? part % 2 * SIDE - radius : 0;
            Windows blur = Windows::of(stage, tile, ONE_TAP, window, window);
            blur.y.origin += down, blur.x.origin += along;
            Quad blurred[OWNED] = {};
            add_filtered(blur, read, tile, blurred);
            EACH_PIXEL(p) {
                const int row = tile.row(p) + down, column = tile.column(p) + along;
                out[p] = read(source_of(stage, tile.z, tile.top + row, tile.left + column, REFLECT_101));
                int bits = 0;
                EACH_OF_QUAD(c) {
                    const real value = out[p].c[c], lead = value - blurred[p].c[c], detail = is_finite(lead) ? lead : 0;
                    bits |= (fabs(detail) > threshold) << c;
                    gains[p].c[c] = is_finite(value) ? clamped(fma(detail, amount, value), low, high) - value : 0;
                }
                if (part < 4) strong[(row + radius) * MASK_SIDE + column + radius] = bits;
            }
        }
        const Windows soften =
            {0, {ONE_TAP, 0, 1, 0}, {window, radius, MASK_SIDE, MASK_SIDE}, {window, radius, MASK_SIDE, 1}};
        Quad shares[OWNED] = {};
        add_filtered(soften, Strong{read.count}, tile, shares);
        EACH_PIXEL(p) EACH_OF_QUAD(c) out[p].c[c] = fma(shares[p].c[c], gains[p].c[c], out[p].c[c]);
    });
}
