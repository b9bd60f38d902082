// Finding a work-item's share of the lines of a nest (see lines.py). ACROSS says whether the LANES
// of a vector are neighbouring lines, on axis 1, or neighbours within one line, on axis 0.

#define LANE_AXIS (ACROSS ? 1 : 0)
// How far along a line one vector goes.
#define VECTOR_STEP (ACROSS ? 1 : LANES)

// Puts NEUTRAL, the value that changes nothing, in the lanes past the end of a line.
#if CPU && !ACROSS && LANES > 1
#define WITHIN_LINE(values, count) \
    ((count) >= LANES ? (values) : LANE_NUMBERS < (acc_mask)(count) ? (values) : NEUTRAL)
#else
#define WITHIN_LINE(values, count) (values)
#endif

#if CPU
// Folds the variable `lanes` by halves, with a `fold` of whole vectors, and gives its first lane.
// The shuffles are spelled out, since LLVM 16 leaves a loop over the lanes in memory.
#if LANES == 16
#define FOLD_LANES(lanes, fold) \
    (lanes = fold(lanes, lanes.s89abcdef89abcdef), lanes = fold(lanes, lanes.s4567456745674567), \
     lanes = fold(lanes, lanes.s2323232323232323), lanes = fold(lanes, lanes.s1111111111111111), lanes.s0)
#elif LANES == 8
#define FOLD_LANES(lanes, fold) \
    (lanes = fold(lanes, lanes.s45674567), lanes = fold(lanes, lanes.s23232323), \
     lanes = fold(lanes, lanes.s11111111), lanes.s0)
#elif LANES == 4
#define FOLD_LANES(lanes, fold) (lanes = fold(lanes, lanes.s2323), lanes = fold(lanes, lanes.s1111), lanes.s0)
#elif LANES == 2
#define FOLD_LANES(lanes, fold) (lanes = fold(lanes, lanes.s11), lanes.s0)
#else
#define FOLD_LANES(lanes, fold) (lanes)
#endif
// A GPU folds the array `each` into its first element, in the same order.
#elif defined(MESA_GPU)
// It unrolls no loop whose length changes from one use to the next.
#define FOLD_BY_HALVES(each, fold) \
    UNROLLED \
    for (int lane = LANES - 1; lane > 0; lane--) { \
        const int lower = lane - (1 << (31 - clz(lane))); \
        each[lower] = fold(each[lower], each[lane]); \
    }
#else
#define FOLD_BY_HALVES(each, fold) \
    UNROLLED \
    for (int reach = LANES / 2; reach > 0; reach /= 2) { \
        UNROLLED \
        for (int lane = 0; lane < reach; lane++) \
            each[lane] = fold(each[lane], each[lane + reach]); \
    }
#endif

#if CPU

// One part of a strip of neighbouring lines.
typedef struct {
    Cursor line;  // the start of the strip's first line
    index_t lines;
    index_t part;
    index_t first;
    index_t end;
} Task;

INLINE Task find_task(Cursor origin, const Params *p, index_t number)
{
    const index_t sheet = QUOTIENT(number, p->strips);
    const index_t outer = QUOTIENT(sheet, p->parts);
    const index_t line = (number - sheet * p->strips) * p->strip_width;
    const index_t part = sheet - outer * p->parts;
    const Task task = {
        advance(locate(origin, p, 2, outer), p, 1, line),
        LESSER(p->shape[1] - line, p->strip_width),
        part,
        part * p->part_length,
        LESSER((part + 1) * p->part_length, p->shape[0]),
    };
    return task;
}

#define FOR_EACH_TASK(number) \
    for (index_t number = group * p.share; number < LESSER((group + 1) * p.share, p.count); number++)

#else

// A team of p.team work-items shares one part of a slot: a line, or a vector of lines. Neighbouring
// work-items touch neighbouring memory: members of a team along a line, different teams across.
typedef struct UNPADDED {
    Cursor line;
    bool active;  // false past the last slot, where a work-item only keeps the barriers company
    int member;
    int spacing;  // between members, in local ids
    index_t part;
    index_t first;
    index_t end;
} Seat;

INLINE Seat seat_in(Cursor origin, const Params *p, index_t block, index_t part)
{
    const int item = get_local_id(0);
    const int team_bits = 31 - clz((int)p->team);
    const int teams = get_local_size(0) >> team_bits;
    const int member = ACROSS ? item >> (31 - clz(teams)) : item & (p->team - 1);
    const int team = ACROSS ? item & (teams - 1) : item >> team_bits;
    const index_t slot = block * teams + team;
    const bool active = slot < p->slots;
    const Seat seat = {
        locate(origin, p, 1, active ? slot * (ACROSS ? LANES : 1) : 0),
        active,
        member,
        ACROSS ? teams : 1,
        part,
        part * p->part_length,
        active ? LESSER((part + 1) * p->part_length, p->shape[0]) : 0,
    };
    return seat;
}

// Neighbouring work-groups take the same part of neighbouring blocks of slots.
INLINE Seat find_seat(Cursor origin, const Params *p)
{
    const index_t part = QUOTIENT(get_group_id(0), p->blocks);
    return seat_in(origin, p, (index_t)get_group_id(0) - part * p->blocks, part);
}

#endif
