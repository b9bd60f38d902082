// An elementwise step, made once for each kind.

STEP void NAME(STEP_PARAMETERS)
{
    SHAPE_AND_COUNTS;
    OPERANDS
#if CPU
    // A row at a time, and a vector at a time.
    const int4 lane_axis = (int4)(1, 0, 0, 0);
    int4 row = 0;
    FOR_EACH_SHEET(row) {
        ROLLED
        for (row.s1 = 0; row.s1 < shape.s1; row.s1++) {
            ROLLED
            for (int column = 0; column < shape.s0; column += WIDTH) {
                const int4 here = (int4)(column, row.s123);
                const int left = shape.s0 - column;
                LOAD
                WRITE(OUT, value);
            }
        }
    }
#else
    // Neighbouring work-items take neighbouring elements, whose loads are in flight together. A turn
    // past the end reads the work-item's first element again.
    ROLLED
    for (int first = get_local_id(0); first < results; first += TURNS * GROUP) {
        int4 positions[TURNS];
        OUT_value values[TURNS];
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            const int flat = first + turn * GROUP;
            const int4 here = unravel(flat < results ? flat : first, shape, rank);
            LOAD
            positions[turn] = here;
            values[turn] = value;
        }
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            const int4 here = positions[turn];
            if (first + turn * GROUP < results)
                WRITE(OUT, values[turn]);
        }
    }
#endif
}
