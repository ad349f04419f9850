// The stage with no resampling: it reads pixels as they are, for a program, a change of type or layout, or a measure.

constexpr int SHARED_BINS = 1024;

INLINE void add_to_sums(const Stage& stage, const Tile& tile, Values& v) {
    ROLLED for (int c = 0; c < stage.dest_channels; c++) {
        double share = 0;
        EACH_PIXEL(p) if (tile.writes(p)) share += v[p].any(c);
        share = block_sum(share);
        if (threadIdx.x == 0) add_exactly(limbs_of(stage, c), share);
    }
}

// A small histogram is counted in shared memory first, so that a flat image does not contend for one global counter.
INLINE void add_to_counts(const Stage& stage, const Tile& tile, Values& v) {
    __shared__ u32 block_counts[SHARED_BINS];
    const double* histogram = parameters(stage) + stage.program_end;
    const Bins bins(histogram);
    const int channels = histogram[CHANNELS], across = histogram[TILES_X], tiles = across * (int)histogram[TILES_Y];
    const u32 height = histogram[TILE_HEIGHT], width = histogram[TILE_WIDTH];
    const i64 entries = (i64)channels * tiles * bins.count, kept = entries <= SHARED_BINS ? entries : 0;
    u32* counts = (u32*)stage.dest;
    for (int i = threadIdx.x; i < kept; i += THREADS) block_counts[i] = 0;
    __syncthreads();
    EACH_PIXEL(p) if (tile.writes(p)) {
        i64 own = tiles == 1 ? 0 : (u32)tile.y(p) / height * across + (u32)tile.x(p) / width;
        EACH_CHANNEL(c, channels) {
            i64 entry = ((i64)c * tiles + own) * bins.count + (int)rintf(bins.position(v[p][c]));
            if (kept) atomicAdd(block_counts + entry, 1u);
            else atomicAdd(counts + entry, 1u);
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < kept; i += THREADS) if (block_counts[i]) atomicAdd(counts + i, block_counts[i]);
}

INLINE void work(const Stage& stage, u32 piece, real* scratch) {
    const Tile& tile = tile_of(stage, piece);
    const int policy = parameters(stage)[0];
    Values v;
    make_values(stage, tile, scratch, v, [&](const auto& read, Quad(&out)[OWNED]) {
        EACH_PIXEL(p) out[p] = read(source_of(stage, tile.z, tile.made_y(p), tile.made_x(p), policy));
    });
    run_program(stage, tile, v);
    if (stage.measures == SUMS) add_to_sums(stage, tile, v);
    else if (stage.measures == COUNTS) add_to_counts(stage, tile, v);
    else store_values(stage, tile, v);
}
