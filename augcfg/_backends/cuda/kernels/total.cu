// Turns the limbs that a measuring stage added up into one number for each channel.

INLINE void work(const Stage& stage, u32, real*) {
    for (int c = threadIdx.x; c < stage.dest_channels; c += THREADS) {
        const i64* limbs = (const i64*)limbs_of(stage, c);
        double sum = 0;
        for (int i = 0; i < ABOVE_ALL; i++) if (limbs[i]) sum += ldexp((double)limbs[i], 32 * i + LEAST_EXPONENT);
        if (limbs[ABOVE_ALL]) sum += infinity();
        if (limbs[BELOW_ALL]) sum -= infinity();
        ((double*)stage.dest)[c] = sum;
    }
}
