// Folds each part of each line to one result. The header of the fold supplies:
//   State    LANES running results      start() and absorb(state, values, at, p, count, step)
//   Result   one of them                lane_result(state, lane, first) and merge(a, b, at)
// and emit(line, p, part, result), which stores it. If it defines MERGES_LANES, it also has
// merge_lanes(state, first), a CPU's quicker way to one result from all the lanes. If it defines
// HAS_BAR, it has may_matter and raise_bar, which spare `absorb` most of a long line.

#if CPU && BRIEF
// STEPS lists the stride, 0 or 1, that each array of `evaluate` is likely to have between lanes.
// A second loop is made for those strides. It also tells which arrays all lines share, and SHARES
// whether any does, as the vector that a matrix is multiplied by.
#define HAS_STEP(name, step, is_shared) && p->name##_strides[LANE_AXIS] == step
#define SET_STEP(name, step, is_shared) known.name##_strides[LANE_AXIS] = step;

INLINE bool has_steps(const Params *p)
{
    return LANES > 1 STEPS(HAS_STEP);
}
#endif

#if CPU && ACROSS

// Folds the positions from `first` to `end` into a vector of lines, of which `left` exist.
INLINE State fold_rows(State state, Cursor at, const Params *p, index_t left, index_t first, index_t end)
{
    ROLLED
    for (index_t position = first; position < end; position++) {
        state = absorb(state, evaluate(at, p, 1, left), at, p, left, position);
        at = advance(at, p, 0, 1);
    }
    return state;
}

// The states of a strip stay in the cache while its rows stream past, p.burst of them at a time.
CPU_KERNEL(reduce)
{
    const Cursor origin = ORIGIN;
    State states[STRIP];
    FOR_EACH_TASK(number) {
        const Task task = find_task(origin, &p, number);
        const int vectors = (task.lines + LANES - 1) / LANES;
        ROLLED
        for (int vector = 0; vector < vectors; vector++)
            states[vector] = start();
        for (index_t first = task.first; first < task.end; first += p.burst) {
            const index_t end = LESSER(first + p.burst, task.end);
            Cursor top = advance(task.line, &p, 0, first);
            const index_t from = first - task.first, to = end - task.first;
            int vector = 0;
#if BRIEF
            if (has_steps(&p)) {
                Params known = p;
                STEPS(SET_STEP)
                ROLLED
                for (; to - from == STREAMS && vector < task.lines / LANES; vector++) {
                    State state = states[vector];
                    UNROLLED
                    for (int row = 0; row < STREAMS; row++) {
                        const Cursor at = advance(top, &known, 0, row);
                        state = absorb(state, evaluate(at, &known, 1, LANES), at, &p, LANES, from + row);
                    }
                    states[vector] = state;
                    top = advance(top, &known, 1, LANES);
                }
                ROLLED
                for (; vector < task.lines / LANES; vector++) {
                    states[vector] = fold_rows(states[vector], top, &known, LANES, from, to);
                    top = advance(top, &known, 1, LANES);
                }
            }
#endif
            ROLLED
            for (; vector < vectors; vector++) {
                const index_t left = task.lines - vector * LANES;
                states[vector] = fold_rows(states[vector], top, &p, left, from, to);
                top = advance(top, &p, 1, LANES);
            }
        }
        ROLLED
        for (int line = 0; line < task.lines; line++) {
            const Result result = lane_result(&states[line / LANES], line % LANES, task.first);
            emit(advance(task.line, &p, 1, line), &p, task.part, result);
        }
    }
}

#elif CPU

INLINE Cursor start_of(const Task *task, const Params *p, index_t index)
{
    return advance(advance(task->line, p, 1, index), p, 0, task->first);
}

// Folds the next p->burst positions of a line's part, of which `done` are in the state already.
INLINE State fold_burst(State state, const Task *task, const Params *p, index_t index, index_t done)
{
    const index_t length = task->end - task->first;
    Cursor at = advance(start_of(task, p, index), p, 0, done);
    const index_t end = LESSER(done + p->burst, length);
    index_t step = done;
#if BRIEF && !SHARES
    if (has_steps(p)) {
        Params known = *p;
        STEPS(SET_STEP)
        while (step + LANES <= end) {
            index_t stop = end;
#ifdef HAS_BAR
            // Far into a line, most blocks hold nothing new.
            if (step >= FIRST_BLOCKS && step + BLOCK <= end && !may_matter(at, &known, &state)) {
                at = advance(at, &known, 0, BLOCK);
                step += BLOCK;
                continue;
            }
            stop = LESSER(GREATER(step + BLOCK, FIRST_BLOCKS), end);
#endif
            ROLLED
            for (; step + LANES <= stop; step += LANES, at = advance(at, &known, 0, LANES))
                state = absorb(state, evaluate(at, &known, 0, LANES), at, p, LANES, step);
#ifdef HAS_BAR
            if (step >= FIRST_BLOCKS)
                raise_bar(&state);
#endif
        }
    }
#endif
    ROLLED
    for (; step < end; step += LANES) {
        state = absorb(state, evaluate(at, p, 0, length - step), at, p, length - step, step);
        at = advance(at, p, 0, LANES);
    }
    return state;
}

INLINE void finish_part(const State *state, const Task *task, const Params *p, index_t index)
{
    const Cursor line = advance(task->line, p, 1, index);
#ifdef MERGES_LANES
    const Result result = merge_lanes(state, task->first);
#else
    Result result = lane_result(state, 0, task->first);
    for (int lane = 1; lane < LANES; lane++)
        result = merge(result, lane_result(state, lane, task->first + lane), line);
#endif
    emit(line, p, task->part, result);
}

#if BRIEF
#define LONGEST_SHORT_LINE (8 * LANES)

// Such a line is never cut into parts.
INLINE void fold_short_lines(const Task *task, const Params *p)
{
    Params known = *p;
    STEPS(SET_STEP)
    const index_t length = task->end - task->first;
    ROLLED
    for (index_t index = 0; index < task->lines; index++) {
        Cursor at = advance(task->line, p, 1, index);
        State state = start();
        ROLLED
        for (index_t step = 0; step < length; step += LANES) {
            state = absorb(state, evaluate(at, &known, 0, length - step), at, p, length - step, step);
            at = advance(at, &known, 0, LANES);
        }
        finish_part(&state, task, p, index);
    }
}
#endif

#if BRIEF && SHARES
#define SET_SHARED(name, step, is_shared) known.name##_strides[1] *= !is_shared;

// Folds STREAMS lines of a task side by side, so that what they share is loaded once for them all.
// Past the last line, it repeats that one.
INLINE void fold_together(const Task *task, const Params *p)
{
    Params known = *p;
    STEPS(SET_STEP)
    STEPS(SET_SHARED)
    const index_t length = task->end - task->first;
    const index_t apart = (task->lines + STREAMS - 1) / STREAMS;
    for (index_t first = 0; first < apart; first++) {
        Cursor starts[STREAMS];
        State running[STREAMS];
        UNROLLED
        for (int stream = 0; stream < STREAMS; stream++) {
            starts[stream] = start_of(task, &known, LESSER(first + stream * apart, task->lines - 1));
            running[stream] = start();
        }
        index_t step = 0;
        ROLLED
        for (; step + LANES <= length; step += LANES) {
            UNROLLED
            for (int stream = 0; stream < STREAMS; stream++) {
                const Cursor at = advance(starts[stream], &known, 0, step);
                running[stream] = absorb(running[stream], evaluate(at, &known, 0, LANES), at, p, LANES, step);
            }
        }
        State states[STREAMS];
        UNROLLED
        for (int stream = 0; stream < STREAMS; stream++)
            states[stream] = running[stream];
        ROLLED
        for (index_t stream = 0, index = first; index < task->lines; stream++, index += apart) {
            const Cursor at = advance(start_of(task, &known, index), &known, 0, step);
            const index_t left = length - step;
            if (left > 0)
                states[stream] = absorb(states[stream], evaluate(at, &known, 0, left), at, p, left, step);
            finish_part(states + stream, task, p, index);
        }
    }
}
#endif

// A core reads faster from several places than from one, so it has STREAMS tasks going, from far
// apart in its share. They take turns in short bursts.
CPU_KERNEL(reduce)
{
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
    const index_t end = LESSER(first + p.share, p.count);
#if BRIEF && SHARES
    if (has_steps(&p)) {
        for (index_t number = first; number < end; number++) {
            const Task task = find_task(origin, &p, number);
            fold_together(&task, &p);
        }
        return;
    }
#elif BRIEF
    // Short lines cost less to fold than to take turns with.
    if (p.shape[0] <= LONGEST_SHORT_LINE && has_steps(&p)) {
        for (index_t number = first; number < end; number++) {
            const Task task = find_task(origin, &p, number);
            fold_short_lines(&task, &p);
        }
        return;
    }
#endif
    const index_t apart = (end - first + STREAMS - 1) / STREAMS;
    for (index_t number = first; number < first + apart; number++) {
        Task tasks[STREAMS];
        State states[STREAMS];
        int streams = 0;
        index_t lines = 0;
        ROLLED
        for (index_t next = number; next < end; next += apart) {
            tasks[streams] = find_task(origin, &p, next);
            lines = GREATER(lines, tasks[streams].lines);
            streams++;
        }
        for (index_t index = 0; index < lines; index++) {
            ROLLED
            for (int stream = 0; stream < streams; stream++)
                states[stream] = start();
            for (index_t done = 0; done < LESSER(p.part_length, p.shape[0]); done += p.burst) {
                ROLLED
                for (int stream = 0; stream < streams; stream++) {
                    if (index < tasks[stream].lines)
                        states[stream] = fold_burst(states[stream], tasks + stream, &p, index, done);
                }
            }
            ROLLED
            for (int stream = 0; stream < streams; stream++) {
                if (index < tasks[stream].lines)
                    finish_part(states + stream, tasks + stream, &p, index);
            }
        }
    }
}

#else

#define MERGE(a, b) merge(a, b, seat.line)
#define JOIN(result) join(result, shared, seat.member, p->team, seat.spacing, seat.line)

// Folds in a member's next `turns` vectors, whose loads are in flight together.
INLINE State fold_turns(State state, const Seat *seat, const Params *p, index_t position, int turns)
{
    const index_t stride = p->team * VECTOR_STEP;
    acc_lanes values[TURNS];
    UNROLLED
    for (int turn = 0; turn < TURNS; turn++) {
        if (turn < turns)
            values[turn] = evaluate(advance(seat->line, p, 0, position + turn * stride), p, LANE_AXIS, LANES);
    }
    UNROLLED
    for (int turn = 0; turn < TURNS; turn++) {
        const index_t here = position + turn * stride;
        if (turn < turns)
            state = absorb(state, values[turn], advance(seat->line, p, 0, here), p, LANES, here - seat->first);
    }
    return state;
}

#if JOINS_PARTS
#define DELIVER post
#else
#define DELIVER emit
#endif

// Each work-item folds every p->team-th vector of the part, TURNS loads at a time.
INLINE void fold_part(const Seat seat, const Params *p, local Joined *shared)
{
    const index_t stride = p->team * VECTOR_STEP;
    index_t position = seat.first + seat.member * VECTOR_STEP;
    State state = start();
    for (; position + (TURNS - 1) * stride < seat.end; position += TURNS * stride)
        state = fold_turns(state, &seat, p, position, TURNS);
#if TURNS > 4
    if (position + 3 * stride < seat.end) {
        state = fold_turns(state, &seat, p, position, 4);
        position += 4 * stride;
    }
#endif
#if BRIEF && !ACROSS
    // A large team leaves each member few vectors, which should not wait for each other.
    if (position + stride < seat.end) {
        state = fold_turns(state, &seat, p, position, 2);
        position += 2 * stride;
    }
#endif
    ROLLED
    for (; position < seat.end; position += stride) {
        const Cursor at = advance(seat.line, p, 0, position);
        const acc_lanes values = evaluate(at, p, LANE_AXIS, LANES);
        state = absorb(state, values, at, p, LANES, position - seat.first);
    }
#if JOINS_LANES
    state.all = JOIN(state.all);
    if (seat.active && seat.member == 0) {
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            DELIVER(advance(seat.line, p, 1, lane), p, seat.part, LANE_AT(state, lane));
    }
#elif ACROSS
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        const Result result = JOIN(lane_result(&state, lane, seat.first));
        if (seat.active && seat.member == 0)
            DELIVER(advance(seat.line, p, 1, lane), p, seat.part, result);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#else
    Result results[LANES];
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        results[lane] = lane_result(&state, lane, seat.first + lane);
    FOLD_BY_HALVES(results, MERGE)
    const Result result = JOIN(results[0]);
    if (seat.active && seat.member == 0)
        DELIVER(seat.line, p, seat.part, result);
#endif
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void reduce(OPERANDS)
{
    local Joined shared[join_room];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);
#if !JOINS_PARTS
    fold_part(seat, &p, shared);
#else
    const index_t block = get_group_id(0) - seat.part * p.blocks;
#ifndef PORTABLE
    local uint ticket;
    fold_part(seat, &p, shared);
    if (takes_last_ticket(&ticket, block, p.parts))
        join_parts(&seat, &p, shared);
#else
    // With no tickets, the first group of a block takes all its parts.
    if (seat.part > 0)
        return;
    for (index_t part = 0; part < p.parts; part++) {
        fold_part(seat_in(origin, &p, block, part), &p, shared);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    join_parts(&seat, &p, shared);
#endif
#endif
}

#endif
