// The first p.length entries of a random permutation of `total` numbers, for each line of `out`.
//
// An entry is its position, enciphered by a Feistel network with the line's ROUNDS keys. The network
// permutes the pairs of a high part, below p.highs, and a low one of p.low_bits. It adds where most
// use exclusive or, so odd permutations occur too. A result that is not below `total` is enciphered
// again, until one is. A work-item takes p.share batches of LANES neighbouring entries.

INLINE Words mixed(Words part, uint key)
{
    Words bits = (part ^ key) * 0x9e3779b1u;
    bits = (bits ^ (bits >> 15)) * 0x85ebca77u;
    return (bits ^ (bits >> 13)) * 0xc2b2ae3du;
}

INLINE Numbers enciphered(Numbers numbers, global const uint *keys, const Params *p)
{
    const int low_bits = p->low_bits;
    const uint low_mask = (1UL << low_bits) - 1;
    const Words highs = (uint)p->highs;
    Words high = NARROWED(numbers >> low_bits);
    Words low = NARROWED(numbers) & low_mask;
    for (int round = 0; round < ROUNDS; round += 2) {
        high += mul_hi(mixed(low, keys[round]), highs);
        high = min(high, high - highs);
        low = (low + (mixed(high, keys[round + 1]) >> (32 - low_bits))) & low_mask;
    }
    return WIDENED(high) << low_bits | WIDENED(low);
}

kernel void permute(global const uint *keys, global long *out, const Params p, const ulong total)
{
    const index_t first = (index_t)get_global_id(0) * p.share;
    for (index_t batch = first; batch < LESSER(first + p.share, p.count); batch++) {
        const index_t line = QUOTIENT(batch, p.batches);
        const index_t start = (batch - line * p.batches) * LANES;
        global const uint *own_keys = keys + p.keys_offset + line * ROUNDS;
        // Lanes past the end could lie on a cycle that never comes back.
        Numbers numbers = enciphered(min((ulong)start + STEPS, (Numbers)(total - 1)), own_keys, &p);
        while (ANY_OF(numbers >= total))
            numbers = numbers >= total ? enciphered(numbers, own_keys, &p) : numbers;
        global long *entries = out + p.out_offset + line * p.length + start;
#if LANES > 1
        const union { Numbers all; ulong each[LANES]; } found = {numbers};
        for (int lane = 0; lane < LESSER(p.length - start, LANES); lane++)
            entries[lane] = found.each[lane];
#else
        *entries = numbers;
#endif
    }
}
