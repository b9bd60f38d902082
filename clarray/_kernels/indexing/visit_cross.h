// The cross product of two vectors of three elements, where `combine` multiplies.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    out_value x[3];
    out_value y[3];
    UNROLLED
    for (int place = 0; place < 3; place++) {
        x[place] = x0_load(at.x0 + place * p->x0_pitch);
        y[place] = x1_load(at.x1 + place * p->x1_pitch);
    }
    out_store(at.out, combine(x[1], y[2]) - combine(x[2], y[1]));
    out_store(at.out + p->out_pitch, combine(x[2], y[0]) - combine(x[0], y[2]));
    out_store(at.out + 2 * p->out_pitch, combine(x[0], y[1]) - combine(x[1], y[0]));
}
