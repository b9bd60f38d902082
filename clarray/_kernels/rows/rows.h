// The words that the statements of a fused kernel are written in (see rows.py). A SWEEP visits a
// work-item's vectors of one row, numbered by `turn`; LEFT counts the elements from there on.

#if CPU

// A work-item has a part of a row to itself.
typedef struct {
    Cursor line;
    index_t first;
    index_t end;
} Seat;

#define POSITION (seat.first + turn * LANES)
#define SWEEP \
    ROLLED \
    for (index_t turn = 0; LEFT > 0; turn++)
#define HERE advance(seat.line, &p, 0, POSITION)
#define COUNT LEFT
#define READS_ROW true
#define AWAIT_LOADS()
#define BYPASSES_CACHE(name) \
    (!IN_PLACE && p.bypasses_cache && p.name##_strides[0] == 1 && CAN_PASS_CACHE(name, seat.line.name + seat.first))
// A sweep over held values would leave memory idle.
#define FETCH_NEXT_ROW(name) PREFETCH(advance(HERE, &p, 1, 1).name)
#define LEADS true
#define TOTAL(name) name##_fold_lanes(name##_running)

#else

// The members of a team take turns along the row. Turns past its end read something harmless, so
// that no branch keeps the loads apart.
#define POSITION (seat.first + (turn * p.team + seat.member) * LANES)
#define SWEEP \
    UNROLLED \
    for (int turn = 0; turn < TURNS; turn++)
#define HERE advance(seat.line, &p, 0, LEFT > 0 ? POSITION : IDLE_POSITION)
#define COUNT LANES
#define BYPASSES_CACHE(name) false
#if IN_PLACE
// Others write the rest of the row, so that is the member's own first vector. One that has none reads
// nothing, and what it computes is never used.
#define IDLE_POSITION (seat.first + seat.member * LANES)
#define LOAD_SWEEP \
    if (IDLE_POSITION < seat.end) \
        SWEEP
#define READS_ROW seat.active
#else
#define IDLE_POSITION 0
#define LOAD_SWEEP SWEEP
#define READS_ROW true
#endif
// All members read what a row shares before the first of them may overwrite it.
#define AWAIT_LOADS() barrier(CLK_GLOBAL_MEM_FENCE)
#define LEADS (seat.active && seat.member == 0)
#define TOTAL(name) name##_join(name##_fold_lanes(name##_running), name##_shared, seat.member, p.team, 1)

#endif

#define LEFT (seat.end - POSITION)
#define SCALAR(name) (name##_lanes)(seat.line.name)
#define LOAD(name) name##_gather(HERE.name, p.name##_strides[0], COUNT)
#define STORE(name, values) \
    if (BYPASSES_CACHE(name) && LEFT >= LANES) \
        STORE_PAST_CACHE(name, HERE.name, values) \
    else if (LEFT > 0) \
        name##_scatter(HERE.name, p.name##_strides[0], COUNT, values)
#define ABSORB(name, values) name##_running = name##_absorb(name##_running, values, LEFT)
// For arrays that have one element a row.
#define LOAD_ONCE(name) (name##_lanes)(READS_ROW ? name##_load(seat.line.name) : (name##_value)(0))
#define STORE_ONCE(name, value) \
    if (LEADS) \
        name##_store(seat.line.name, value)
