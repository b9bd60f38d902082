// Splits the float32 matrices x into three planes of bfloat16 that run along the depth. The nest
// has the depth on axis 0 and the columns on axis 1. A work-item takes 8 places of the depth, and
// pairs place t with t + 4, which is how a warp's work-items hold the other operand. A work-group
// takes 32 columns, 64 deep, so that it reads whole lines whichever way x lies.

kernel void split_planes(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const uint item = get_local_id(0);
    const index_t sheet = QUOTIENT(get_group_id(0), p.across);
    const index_t batch = QUOTIENT(sheet, p.down);
    const index_t column = ((index_t)get_group_id(0) - sheet * p.across) * 32 + item / 64 * 8 + item % 8;
    const index_t first = (sheet - batch * p.down) * 64 + item / 8 % 8 * 8;
    if (column >= p.shape[1] || first >= p.shape[0])
        return;
    const Cursor at = advance(advance(locate(origin, &p, 2, batch), &p, 1, column), &p, 0, first);
    float whole[8];
    UNROLLED
    for (int place = 0; place < 8; place++)
        whole[place] = first + place < p.shape[0] ? x_load(advance(at, &p, 0, place).x) : 0;
    uint words[4][3];
    UNROLLED
    for (int pair = 0; pair < 4; pair++)
        split_pair(words[pair], whole[pair], whole[pair + 4]);
    UNROLLED
    for (int part = 0; part < 3; part++) {
        *(global uint4 *)(at.out + part * p.plane_stride) =
            (uint4)(words[0][part], words[1][part], words[2][part], words[3][part]);
    }
}
