// Fills a contiguous array. Element i is made from word i % 2 of block i / 2, whatever the device.

INLINE WORDS words_at(ulong key, ulong call, ulong turn, index_t position)
{
    const Pair pair = philox(key, call, turn, (BLOCKS)(position / 2) + BLOCK_STEPS);
    WORDS words = (WORDS)0;
    words.even = pair.first;
    words.odd = pair.second;
    return words;
}

// A group takes p.share consecutive elements, and its GROUP work-items take vectors of them in turn.
kernel void draw(OPERANDS)
{
    const Cursor at = ORIGIN;
    const index_t first = get_group_id(0) * p.share;
    const index_t end = LESSER(first + p.share, p.count);
    for (index_t next = first + get_local_id(0) * LANES; next < end; next += GROUP * LANES) {
        WORDS words = words_at(key, call, 0, next);
#if INTEGERS
        // The high half of word * span is uniform once the words whose low half is below
        // 2^64 % span, the `excess`, have been drawn again. A span of 0 stands for 2^64.
        for (ulong turn = 1; any(words * span < excess); turn++)
            words = words * span < excess ? words_at(key, call, turn, next) : words;
        if (span)
            words = mul_hi(words, (WORDS)span);
        out_scatter(at.out + next, 1, end - next, convert_RESULT(words + low));
#else
        out_scatter(at.out + next, 1, end - next, FORM_from(words));
#endif
    }
}
