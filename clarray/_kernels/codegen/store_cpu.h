// A CPU's store for kernels whose rows may be so short that their last vectors matter.

// Does as out_scatter, but moves the neighbours of a last vector in a few pieces, not one by one.
INLINE void store_first(global out_t *to, index_t stride, index_t count, out_lanes values)
{
#if defined(__clang__) && HOST_CODE && LANES > 2
    if (stride == 1 && count < LANES) {
        const union { out_bits all; out_t each[LANES]; } bits = {out_narrow(values)};
        UNROLLED
        for (int piece = LANES / 2; piece > 0; piece /= 2) {
            const int done = count & (LANES - 2 * piece);
            if (count & piece)
                __builtin_memcpy(to + done, bits.each + done, piece * sizeof(out_t));
        }
        return;
    }
#endif
    out_scatter(to, stride, count, values);
}
