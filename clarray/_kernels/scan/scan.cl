// Scans each part of each line. With p.totals_only, it stores the part's total in `totals` and
// nothing else. Otherwise it stores every running result, starting from the entry of `totals` for
// the part before, which by then have been scanned themselves. `out` may be the input.

INLINE acc_value carry_into(Cursor line, const Params *p, index_t part)
{
    if (p->totals_only || part == 0)
        return NEUTRAL;
    return *advance(line, p, 0, part - 1).totals;
}

#if CPU

// With RESTARTS, runs of CHAIN values start afresh and join the carry as one, which keeps the
// rounding errors of a sum small. A product would gain nothing, and could overflow after a zero.
#define START_RUN(carry) (RESTARTS ? NEUTRAL : (carry))
#define JOINED(carry, run) (RESTARTS ? combine(carry, run) : (run))

#if ACROSS

// The running results of a strip stay in the cache while its rows stream past.
INLINE void scan_task(const Task *task, const Params *p)
{
    acc_value carries[STRIP];
    acc_value runs[STRIP];
    ROLLED
    for (int line = 0; line < task->lines; line++) {
        carries[line] = carry_into(advance(task->line, p, 1, line), p, task->part);
        runs[line] = START_RUN(carries[line]);
    }
    for (index_t position = task->first; position < task->end; position++) {
        const Cursor row = advance(task->line, p, 0, position);
        ROLLED
        for (int line = 0; line < task->lines; line++) {
            const Cursor at = advance(row, p, 1, line);
            runs[line] = combine(runs[line], evaluate(at, p, 1, 1));
            if (!p->totals_only)
                out_store(at.out, JOINED(carries[line], runs[line]));
        }
        if ((position + 1) % CHAIN == 0) {
            ROLLED
            for (int line = 0; line < task->lines; line++) {
                carries[line] = JOINED(carries[line], runs[line]);
                runs[line] = START_RUN(carries[line]);
            }
        }
    }
    if (p->totals_only) {
        const Cursor row = advance(task->line, p, 0, task->part);
        ROLLED
        for (int line = 0; line < task->lines; line++)
            *advance(row, p, 1, line).totals = JOINED(carries[line], runs[line]);
    }
}

#else

INLINE void scan_task(const Task *task, const Params *p)
{
    for (index_t index = 0; index < task->lines; index++) {
        const Cursor line = advance(task->line, p, 1, index);
        acc_value carry = carry_into(line, p, task->part);
        for (index_t first = task->first; first < task->end; first += CHAIN) {
            const index_t end = LESSER(first + CHAIN, task->end);
            acc_value run = START_RUN(carry);
            ROLLED
            for (index_t position = first; position < end; position++) {
                const Cursor at = advance(line, p, 0, position);
                run = combine(run, evaluate(at, p, 0, 1));
                if (!p->totals_only)
                    out_store(at.out, JOINED(carry, run));
            }
            carry = JOINED(carry, run);
        }
        if (p->totals_only)
            *advance(line, p, 0, task->part).totals = carry;
    }
}

#endif

CPU_KERNEL(scan)
{
    const Cursor origin = ORIGIN;
    FOR_EACH_TASK(number) {
        const Task task = find_task(origin, &p, number);
        scan_task(&task, &p);
    }
}

#else

// Where a team keeps element `place` of its part. The gaps put members on different memory banks.
#define STAGED(place) ((place) + (uint)(place) / ITEMS)

INLINE acc_value read_or_neutral(const Seat *seat, const Params *p, index_t position)
{
    if (position >= seat->end)
        return NEUTRAL;
    return evaluate(advance(seat->line, p, 0, position), p, 0, 1);
}

INLINE void write_result(const Seat *seat, const Params *p, index_t position, acc_value value)
{
    if (position < seat->end && !p->totals_only)
        out_store(advance(seat->line, p, 0, position).out, value);
}

// Each member of a team scans ITEMS consecutive values. Along a line, they come and go by way of
// local memory, so that neighbouring work-items still touch neighbouring elements.
kernel void scan(OPERANDS)
{
    local acc_value shared[GROUP];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);
    const acc_value carry = carry_into(seat.line, &p, seat.part);
    acc_value values[ITEMS];
#if ACROSS
    const index_t first = seat.first + seat.member * ITEMS;
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        values[turn] = read_or_neutral(&seat, &p, first + turn);
#else
    local acc_value tile[GROUP * (ITEMS + 1)];
    const int own = get_local_id(0) * (ITEMS + 1);
    const int stage = own - seat.member * (ITEMS + 1);
    const int team = p.team;
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        values[turn] = read_or_neutral(&seat, &p, seat.first + turn * team + seat.member);
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        tile[stage + STAGED(turn * team + seat.member)] = values[turn];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        values[turn] = tile[own + turn];
#endif
    UNROLLED
    for (int turn = 1; turn < ITEMS; turn++)
        values[turn] = combine(values[turn - 1], values[turn]);
    const acc_value before = scan_team(values[ITEMS - 1], shared, seat.member, seat.spacing);
    if (p.totals_only && seat.active && seat.member == p.team - 1)
        *advance(seat.line, &p, 0, seat.part).totals = combine(before, values[ITEMS - 1]);
#if ACROSS
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        write_result(&seat, &p, first + turn, combine(carry, combine(before, values[turn])));
#else
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        tile[own + turn] = combine(carry, combine(before, values[turn]));
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED
    for (int place = seat.member; place < (p.totals_only ? 0 : ITEMS * team); place += team)
        write_result(&seat, &p, seat.first + place, tile[stage + STAGED(place)]);
#endif
}

#endif
