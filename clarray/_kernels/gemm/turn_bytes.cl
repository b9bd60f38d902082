// Transposes a matrix of bytes, a word at a time. A work-item reads one word from each of 16 rows,
// and writes 16 bytes to each of 4 rows. Each 32 work-items form a patch 8 words wide and 4 deep, so
// that both sides use whole sectors of memory.

kernel void turn_bytes(global const uchar *x, global uchar *out, const Params p)
{
    const index_t patch = get_global_id(0) / 32;
    const index_t band = QUOTIENT(patch, p.patches_across);
    const index_t column = ((patch - band * p.patches_across) * 8 + get_global_id(0) % 8) * 4;
    const index_t row = (band * 4 + get_global_id(0) % 32 / 8) * 16;
    if (row >= p.rows || column >= p.columns)
        return;
    uchar4 words[16];
    UNROLLED
    for (int step = 0; step < 16; step++) {
        const index_t from = LESSER(row + step, p.rows - 1) * p.x_stride + column;
        words[step] = *(global const uchar4 *)(x + p.x_offset + from);
    }
    UNROLLED
    for (int lane = 0; lane < 4; lane++) {
        uint turned[4] = {0, 0, 0, 0};
        UNROLLED
        for (int step = 0; step < 16; step++)
            turned[step / 4] |= (as_uint(words[step]) >> 8 * lane & 255) << 8 * (step % 4);
        const index_t to = (column + lane) * p.out_stride + row;
        *(global uint4 *)(out + p.out_offset + to) = (uint4)(turned[0], turned[1], turned[2], turned[3]);
    }
}
