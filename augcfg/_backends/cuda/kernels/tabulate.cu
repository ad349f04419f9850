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

// Makes the counts cumulative, for all the block's threads to read, and returns their total.
INLINE i64 accumulate(u32* counts, int from, int to, int ignored) {
    if (from <= ignored && ignored < to) counts[ignored] = 0;
    i64 own = 0, upto = 0;
    for (int i = from; i < to; i++) own += counts[i];
    const i64 total = running_sum(own, upto);
    for (int i = from; i < to; i++) counts[i] = upto += counts[i];
    __syncthreads();
    return total;
}

// The first bin whose cumulative count is at least `count`, or else the last.
INLINE int first_with(const u32* cumulative, int bins, double count) {
    int low = 0, high = bins - 1;
    while (low < high) {
        const int middle = (low + high) >> 1;
        if (cumulative[middle] >= count) high = middle;
        else low = middle + 1;
    }
    return low;
}

struct Extent { double start, spread; };

// The first bin with values and the distance to the last, or else their mean and deviation.
INLINE Extent extent_of(const u32* cumulative, int from, int to, int bins, int rule) {
    const i64 total = most<i64>(cumulative[bins - 1], 1);
    if (rule == RULE_MIN_MAX) {
        const int first = first_with(cumulative, bins, 1);
        return {(double)first, (double)(first_with(cumulative, bins, total) - first)};
    }
    i64 sum = 0, squares = 0, before;
    for (i64 i = from; i < to; i++) sum += i * (cumulative[i] - (i ? cumulative[i - 1] : 0));
    sum = running_sum(sum, before);
    const i64 near = sum / total;  // Distances from a whole bin keep the sum exact.
    for (i64 i = from; i < to; i++) squares += (i - near) * (i - near) * (cumulative[i] - (i ? cumulative[i - 1] : 0));
    const double rest = (double)(sum % total) / total;
    return {near + rest, sqrt(most((double)running_sum(squares, before) / total - rest * rest, 0.0))};
}

// The table of a rule that pairs a channel with a reference.
INLINE void match(u32* counts, u32* reference, int from, int to, const double* histogram) {
    const int bins = histogram[BINS], ignored = histogram[IGNORED], rule = histogram[RULE];
    const i64 total = accumulate(counts, from, to, ignored), theirs = accumulate(reference, from, to, ignored);
    Extent own = {}, wanted = {};
    if (rule != RULE_MATCH) {
        own = extent_of(counts, from, to, bins, rule);
        wanted = extent_of(reference, from, to, bins, rule);
    }
    __syncthreads();
    for (int i = from; i < to; i++) {
        double position = wanted.start + (i - own.start) * (own.spread ? wanted.spread / own.spread : 1);
        if (rule == RULE_MATCH && total && theirs) {
            const double goal = clamped<double>((double)counts[i] * theirs / total, 1, theirs);
            const int upper = first_with(reference, bins, goal);
            const u32 below = upper ? reference[upper - 1] : 0;
            const int lower = below ? first_with(reference, bins, below) : upper;
            position = upper - (upper - lower) * ((reference[upper] - goal) / (reference[upper] - below));
        }
        const double amount = total && theirs && i != ignored ? histogram[LIMIT] / MILLION : 0;
        counts[i] = __float_as_uint(i + (clamped<double>(position, 0, bins - 1) - i) * amount);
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
    if (rule >= RULE_MATCH) {
        const u32 half = (u32)histogram[CHANNELS] / 2;
        if (piece < half) match(counts, counts + (i64)half * bins, from, to, histogram);
        return;
    }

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
