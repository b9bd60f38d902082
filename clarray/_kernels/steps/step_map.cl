// An elementwise step, made once for each kind.

STEP void NAME(STEP_PARAMETERS)
{
    BEGIN(SIZES);
#if CPU
    OPERANDS
    const int4 lane_axis = (int4)(1, 0, 0, 0);
    const bool is_dense = shape.s0 >= WIDTH && out_strides.s0 == 1 GAPLESS;
    int4 row = 0;
    FOR_EACH_SHEET(row) {
        ROLLED
        for (row.s1 = 0; row.s1 < shape.s1; row.s1++) {
#if PLAIN
            if (is_dense) {
                // The last vector overlaps the one before it. So each is stored only once the next
                // has been read, since `out` may be an input.
                OUT_lanes held = 0;
                global OUT_t *home = 0;
                ROLLED
                for (int column = 0; column < shape.s0; column += WIDTH) {
                    const int4 here = (int4)(LESSER(column, shape.s0 - WIDTH), row.s123);
                    LOADDENSE
                    if (column)
                        OUT_store_lanes(home, held);
                    held = value;
                    home = AT(out);
                }
                OUT_store_lanes(home, held);
                continue;
            }
            // Gathering a vector would take longer than this arithmetic does.
            ROLLED
            for (int column = 0; column < shape.s0; column++) {
                const int4 here = (int4)(column, row.s123);
                LOADONE
                OUT_store(AT(out), value);
            }
#else
            ROLLED
            for (int column = 0; column < shape.s0; column += WIDTH) {
                const int4 here = (int4)(column, row.s123);
                const int left = shape.s0 - column;
                LOAD
                WRITE(OUT, value);
            }
#endif
        }
    }
#else
    // Each work-item that takes part must read the step's entries, so no more do than are needed.
    const int item = get_local_id(0);
    if (item >= team)
        return;
    OPERANDS
#if TURNS > 1
    if (results > team) {
        // The loads of all turns are in flight together. One past the end repeats the first.
        ROLLED
        for (int first = item; first < results; first += TURNS * team) {
            int4 positions[TURNS];
            OUT_value values[TURNS];
            UNROLLED
            for (int turn = 0; turn < TURNS; turn++) {
                const int flat = first + turn * team;
                const int4 here = unravel(flat < results ? flat : first, shape, counts.s23, RANK);
                LOAD
                positions[turn] = here;
                values[turn] = value;
            }
            UNROLLED
            for (int turn = 0; turn < TURNS; turn++) {
                const int4 here = positions[turn];
                if (first + turn * team < results)
                    WRITE(OUT, values[turn]);
            }
        }
        return;
    }
    const int4 here = unravel(item, shape, counts.s23, RANK);
    LOAD
    WRITE(OUT, value);
#else
    ROLLED
    for (int flat = item; flat < results; flat += GROUP) {
        const int4 here = unravel(flat, shape, counts.s23, RANK);
        LOAD
        WRITE(OUT, value);
    }
#endif
#endif
}
