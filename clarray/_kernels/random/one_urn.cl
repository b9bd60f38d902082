// What sample.cl gives for the hypergeometric sampler, where all positions have the same parameters.
// A group first works out the heights of the HEIGHTS counts around the mean. The loop is flat, as in
// gamma_gpu.cl.

#define HEIGHTS 256

kernel void sample(OPERANDS)
{
    const Cursor at = ORIGIN;
    const Urn urn = urn_of(*at.a, *at.b, *at.c);
    const long lowest = GREATER(urn.whole - HEIGHTS / 2, urn.least);
    const bool is_certain = urn.least >= urn.most;
    const int known = is_certain ? 0 : LESSER(urn.most - lowest + 1, HEIGHTS);
#if GROUP > 1
    local
#endif
    T heights[HEIGHTS];
    for (int entry = get_local_id(0); entry < known; entry += GROUP)
        heights[entry] = urn_height(&urn, lowest + entry);
#if GROUP > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    const index_t first = get_group_id(0) * p.share;
    const index_t end = LESSER(first + p.share, p.count);
    Stream stream = {first + get_local_id(0), key, call, 0};
    while (stream.block < end) {
        T level;
        const long count = urn_candidate(&stream, &urn, &level);
        bool is_accepted = is_certain;
        if (count >= lowest && count < lowest + known)
            is_accepted = level <= heights[count - lowest];
        else if (count >= 0 && !is_certain)
            is_accepted = level <= urn_height(&urn, count);
        if (is_accepted) {
            at.out[stream.block] = is_certain ? urn.least : count;
            stream.block += GROUP;
            stream.turn = 0;
        }
    }
}
