// Lines that are cut into parts, in one launch, on NVIDIA's GPUs. Each work-group posts the results
// of its part on a board in global memory and takes a ticket. The one with its block's last ticket
// joins all the posts, in an order that does not depend on which group that is. No group waits.

#define POST_WORDS ((sizeof(Result) + 3) / 4)
#define SLOT_LINES (ACROSS ? LANES : 1)

typedef union {
    uint words[POST_WORDS];
    Result result;
} Post;

INLINE void post(Cursor line, const Params *p, index_t part, Result result)
{
    Post given = {{0}};
    given.result = result;
    UNROLLED
    for (int word = 0; word < POST_WORDS; word++)
        advance(line, p, 0, part).board[word] = given.words[word];
}

INLINE Result read_post(Cursor line, const Params *p, index_t part)
{
    const volatile global uint *words = advance(line, p, 0, part).board;
    Post found;
    UNROLLED
    for (int word = 0; word < POST_WORDS; word++)
        found.words[word] = words[word];
    return found.result;
}

#define PTX_HAS_TWIN 1
#ifndef PORTABLE
// Tells whether all the other parts of a block have been posted. The counters belong to the program,
// whose launches never overlap, and each goes back to 0 with its last ticket.
INLINE bool takes_last_ticket(local uint *ticket, uint block, uint parts)
{
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint taken;
        asm volatile(".global .align 4 .u32 tickets[" MOST_BLOCKS "];\n"
                     ".reg .u64 place;\n"
                     "mov.u64 place, tickets;\n"
                     "mad.wide.u32 place, %1, 4, place;\n"
                     "atom.acq_rel.gpu.global.inc.u32 %0, [place], %2;"
                     : "=r"(taken) : "r"(block), "r"(parts - 1) : "memory");
        *ticket = taken;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return *ticket == parts - 1;
}
#endif

// Each member merges every p->team-th post of its lines, and then the team is joined.
INLINE void join_parts(const Seat *seat, const Params *p, local Joined *shared)
{
    const State empty = start();
    Result results[SLOT_LINES];
    UNROLLED
    for (int lane = 0; lane < SLOT_LINES; lane++)
        results[lane] = lane_result(&empty, 0, 0);
    _Pragma("unroll 4")
    for (index_t part = seat->member; part < p->parts; part += p->team) {
        UNROLLED
        for (int lane = 0; lane < SLOT_LINES; lane++) {
            const Cursor line = advance(seat->line, p, 1, lane);
            results[lane] = merge(results[lane], read_post(line, p, part), line);
        }
    }
#if JOINS_LANES
    State state;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        LANE_AT(state, lane) = results[lane];
    state.all = join(state.all, shared, seat->member, p->team, seat->spacing, seat->line);
#endif
    UNROLLED
    for (int lane = 0; lane < SLOT_LINES; lane++) {
        const Cursor line = advance(seat->line, p, 1, lane);
#if JOINS_LANES
        const Result result = LANE_AT(state, lane);
#else
        const Result result = join(results[lane], shared, seat->member, p->team, seat->spacing, line);
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        if (seat->active && seat->member == 0)
            emit(line, p, 0, result);
    }
}
