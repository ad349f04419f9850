// Turns histograms into lookup tables, in place. A block takes one table, and each of its threads a run of the bins.

// A prefix sum over the block. Returns the total of all threads, and sets `before` to that of the earlier ones.
INLINE i64 running_sum(i64 own, i64& before) {
    __shared__ i64 shares[THREADS];
    __syncthreads();
    shares[threadIdx.x] = own;
    __syncthreads();
    i64 total = 0;
    for (int i = 0; i < THREADS; i++) {
        if (i == threadIdx.x) before = total;
        total += shares[i];
    }
    return total;
}

// CLAHE's clipping: cuts each count to `limit`, and spreads the excess over all bins.
INLINE void limit_counts(u32* counts, int from, int to, int bins, i64 limit) {
    i64 excess = 0, before;
    for (int i = from; i < to; i++) excess += most<i64>(counts[i] - limit, 0);
    excess = running_sum(excess, before);
    const int remainder = excess % bins, gap = bins / most(remainder, 1);
    for (int i = from; i < to; i++) {
        counts[i] = least<i64>(counts[i], limit) + excess / bins + (i % gap == 0 && i / gap < remainder);
    }
}

INLINE void work(const Stage& stage, u32 piece, real*) {
    __shared__ i64 ends[2];  // Between these, every rule is linear in the bin or in the cumulative count.
    const double* histogram = parameters(stage) + stage.program_end;
    const int bins = histogram[BINS], ignored = histogram[IGNORED], top = bins - 1, rule = histogram[RULE];
    const int run = (bins + THREADS - 1) / THREADS;
    const int from = least<int>(threadIdx.x * run, bins), to = least(from + run, bins);
    const i64 limit = histogram[LIMIT];
    u32* counts = (u32*)stage.dest + (i64)piece * bins;

    if (from <= ignored && ignored < to) counts[ignored] = 0;
    if (rule == RULE_CLAHE) limit_counts(counts, from, to, bins, limit);
    i64 own = 0, before = 0;
    for (int i = from; i < to; i++) own += counts[i];
    if (threadIdx.x == 0) ends[0] = ends[1] = 0;
    const i64 total = running_sum(own, before), cut = rule == RULE_CLAHE ? 0 : total * limit / MILLION;
    for (i64 i = from, below = before; i < to; below += counts[i++]) {
        i64 upto = below + counts[i];
        if (below <= cut && cut < upto) ends[0] = rule == RULE_LINEAR ? i : rule == RULE_CDF ? upto : 0;
        if (below < total - cut && total - cut <= upto) {
            ends[1] = rule == RULE_LINEAR ? i : rule == RULE_PILLOW ? below / 255 * 255 : upto;
        }
    }
    __syncthreads();

    const i64 start = ends[0], whole = ends[1] - start;
    for (i64 i = from, below = before; i < to; i++) {
        i64 upto = below + counts[i];
        double position = whole <= 0 || i == ignored ? i
                          : rule == RULE_PILLOW ? (top * below + whole / 2) / whole
                          : ((rule == RULE_LINEAR ? i : upto) - start) * ((double)top / whole);
        counts[i] = __float_as_uint(clamped<double>(position, 0, top));
        below = upto;
    }
}
