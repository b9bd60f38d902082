// out = evaluate(inputs) at each of the p.count positions of a loop nest.

#if CPU

#define IS_APART(name) && (size_t)at.name != (size_t)at.out
// STEPS lists the stride of each input along a row, if the program is made for those alone.
#define SET_STEP(name, step) known.name##_strides[0] = step;

// Only aligned vectors go past the cache, each in one store. That gains nothing if an input has just
// fetched the same bytes.
#undef PAST_CACHE_GRID
#define PAST_CACHE_GRID(name) sizeof(name##_bits)
#define BYPASSES_CACHE(at) (p.bypasses_cache && CAN_PASS_CACHE(out, at.out) INPUTS(IS_APART))

// A work-item takes p.share consecutive positions, a row at a time and a vector at a time.
CPU_KERNEL(elementwise)
{
    const Cursor origin = ORIGIN;
    FOR_EACH_ROW(next) {
        Cursor at = ROW_START(origin);
        const bool bypasses = BYPASSES_CACHE(at);
        index_t left = ROW_LENGTH(next);
#if BRIEF
        if (left >= LANES && p.out_strides[0] == 1 && has_no_gaps(&p, 0)) {
            Params known;
            without_gaps(&known, &p, 0);
            known.out_strides[0] = 1;
            STEPS(SET_STEP)
            // Unless it would read its own results, a last vector overlaps the one before it.
            const index_t last = left - LANES;
            const index_t stop = !bypasses INPUTS(IS_APART) ? left : last + 1;
            index_t done = 0;
            ROLLED
            for (; done < stop; done += LANES) {
                const Cursor here = advance(at, &known, 0, LESSER(done, last));
                const out_lanes results = evaluate(here, &known, 0, LANES);
                if (bypasses)
                    STORE_PAST_CACHE(out, here.out, results)
                else
                    out_store_lanes(here.out, results);
            }
            at = advance(at, &known, 0, done);
            left -= done;
        }
#endif
        ROLLED
        for (; left > 0; left -= LANES) {
            const out_lanes results = evaluate(at, &p, 0, left);
            if (bypasses && left >= LANES)
                STORE_PAST_CACHE(out, at.out, results)
            else
                out_scatter(at.out, p.out_strides[0], left, results);
            at = advance(at, &p, 0, LANES);
        }
    }
    FINISH_STORES();
}

#else

// Neighbouring work-items take neighbouring vectors, TURNS times. No branch separates the loads, so
// that they are in flight together: turns past the end read the work-item's first vector again, which
// no other work-item writes if `out` is also an input.
kernel void elementwise(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t turn_step = get_local_size(0) * LANES;
    const index_t first = (index_t)get_group_id(0) * turn_step * TURNS + get_local_id(0) * LANES;
    if (first >= p.count)
        return;
    const index_t row = p.rank > 1 ? QUOTIENT(first, p.shape[0]) : 0;
    const index_t column = first - row * p.shape[0];
    Cursor at[TURNS];
    at[0] = advance(locate(origin, &p, 1, row), &p, 0, column);
    if (column + (TURNS - 1) * turn_step < p.shape[0]) {
        UNROLLED
        for (int turn = 1; turn < TURNS; turn++)
            at[turn] = advance(at[0], &p, 0, turn * turn_step);
    } else {
        UNROLLED
        for (int turn = 1; turn < TURNS; turn++) {
            const index_t position = first + turn * turn_step;
            at[turn] = locate(origin, &p, 0, position < p.count ? position : first);
        }
    }
    out_lanes results[TURNS];
    UNROLLED
    for (int turn = 0; turn < TURNS; turn++)
        results[turn] = evaluate(at[turn], &p, 0, LANES);
    UNROLLED
    for (int turn = 0; turn < TURNS; turn++) {
        if (first + turn * turn_step < p.count)
            out_store_lanes(at[turn].out, results[turn]);
    }
}

#endif
