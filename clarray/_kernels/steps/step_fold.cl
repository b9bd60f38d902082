// A reduction's step, made once for each kind. Lines run along axis 0, and are folded in the very
// order of reduce.cl: a work-item has TOTALS running totals for a line, and folds those by halves.

STEP void NAME(STEP_PARAMETERS)
{
    BEGIN(SIZES);
#if CPU
    OPERANDS
    // Vectors run along a line if it has several totals, and otherwise across neighbouring lines.
    const int4 lane_axis = TOTALS > 1 ? (int4)(1, 0, 0, 0) : (int4)(0, 1, 0, 0);
    int4 line = 0;
    FOR_EACH_SHEET(line) {
        ROLLED
        for (line.s1 = 0; line.s1 < shape.s1; line.s1 += TOTALS > 1 ? 1 : WIDTH) {
            const int lines = TOTALS > 1 ? 1 : shape.s1 - line.s1;
            union { NAME_lanes all; NAME_value each[WIDTH]; } running = {NEUTRAL};
            ROLLED
            for (int position = 0; position < shape.s0; position += TOTALS > 1 ? WIDTH : 1) {
                const int4 here = (int4)(position, line.s123);
                const int left = TOTALS > 1 ? shape.s0 - position : lines;
                LOAD
#if TOTALS > 1
                const NAME_mask is_within = NUMBERS < (NAME_mask)(LESSER(left, WIDTH));
                running.all = NAME_combine_lanes(running.all, is_within ? value : NEUTRAL);
#else
                running.all = NAME_combine_lanes(running.all, value);
#endif
            }
            UNROLLED
            for (int reach = TOTALS / 2; reach > 0; reach >>= 1) {
                UNROLLED
                for (int lane = 0; lane < reach; lane++)
                    running.each[lane] = NAME_combine(running.each[lane], running.each[lane + reach]);
            }
            const NAME_lanes total = TOTALS > 1 ? (NAME_lanes)(running.each[0]) : running.all;
            const int4 here = line;
            const int left = lines;
            FINISH
            WRITE(OUT, value);
        }
    }
#else
    // Each team of neighbouring work-items takes a line, round after round.
    const int item = get_local_id(0);
    const int member = item & (team - 1);
    const int team_bits = 31 - clz(team);
    // A team within a warp needs no barrier, so a warp that has no line can leave.
    const bool needs_barriers = !NAME_join_shuffles || team > 32;
    if (!needs_barriers && (item & -32) >= results << team_bits)
        return;
    OPERANDS
    ROLLED
    for (int first = 0; first < results; first += GROUP >> team_bits) {
        const int number = first + (item >> team_bits);
        const int4 line = unravel(LESSER(number, results - 1), shape.s1230, counts.s23, RANK - 1).s3012;
        const int length = number < results ? shape.s0 : 0;
        NAME_value running[TOTALS];
        UNROLLED
        for (int lane = 0; lane < TOTALS; lane++)
            running[lane] = NEUTRAL;
        const int stride = team * TOTALS;
        ROLLED
        for (int position = member * TOTALS; position < length; position += TURNS * stride) {
            // The loads of all turns are in flight together. One past the end repeats the first.
            UNROLLED
            for (int turn = 0; turn < TURNS; turn++) {
                const bool is_within = position + turn * stride < length;
                UNROLLED
                for (int lane = 0; lane < TOTALS; lane++) {
                    const int4 here = (int4)(position + (is_within ? turn * stride : 0) + lane, line.s123);
                    LOAD
                    const NAME_value combined = NAME_combine(running[lane], value);
                    running[lane] = is_within ? combined : running[lane];
                }
            }
        }
        UNROLLED
        for (int reach = TOTALS / 2; reach > 0; reach >>= 1) {
            UNROLLED
            for (int lane = 0; lane < reach; lane++)
                running[lane] = NAME_combine(running[lane], running[lane + reach]);
        }
        const NAME_value total = NAME_join(running[0], (local NAME_value *)room, member, team, 1);
        if (number < results && member == 0) {
            const int4 here = (int4)(0, line.s123);
            FINISH
            WRITE(OUT, value);
        }
        if (!NAME_join_shuffles || (needs_barriers && first + (GROUP >> team_bits) < results))
            barrier(CLK_LOCAL_MEM_FENCE);
    }
#endif
}
