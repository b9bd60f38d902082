// One work-group takes the steps of a table one after another; see steps.h for the table.

typedef struct {
    int steps;
    // The work-items that any step needs, in whole warps.
    int items;
    // Where these sections start, in bytes. The rows follow the header.
    int offsets;
    int slots;
    int kinds;
    int scalars;
    int unused[2];
} Header;

#define SLOT_PARAMETER(number) global char *slot##number,
#define FIND_BUFFER(number) buffers[number] = slot##number + p.slot##number##_offset;
#define TAKE_STEP(number) \
    case number: \
        step##number(&next, buffers, room); \
        break;

STEP void walk(global const uchar *table, Buffers buffers, Room room)
{
    const Header header = *(global const Header *)table;
    Place next = {
        (global const int4 *)(table + sizeof(Header)),
        (global const long *)(table + header.offsets),
        table + header.slots,
        table + header.scalars,
        READ_COUNTS((global const int4 *)(table + sizeof(Header))),
    };
#if !CPU
    // Bring the table into the cache all at once, so that no step waits for its entries.
    for (int byte = get_local_id(0) * 32; byte < header.scalars; byte += GROUP * 32)
        ((volatile local uchar *)room)[get_local_id(0)] = table[byte];
#endif
#if MAY_LEAVE
    // In PTX a barrier does not wait for warps that have ended. Idle ones would slow the others.
    if (get_local_id(0) >= header.items)
        return;
#endif
    int next_kind = table[header.kinds];
    ROLLED
    for (int step = 1; step <= header.steps; step++) {
        const int kind = next_kind;
        next_kind = table[header.kinds + LESSER(step, header.steps - 1)];
#if !CPU
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
        switch (kind) {
            EACH_KIND(TAKE_STEP)
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void steps(global const uchar *table, EACH_SLOT(SLOT_PARAMETER) const Params p)
{
#if CPU
    global char *buffers[SLOTS];
    EACH_SLOT(FIND_BUFFER)
    walk(table + p.table_offset, buffers, 0);
#else
    global char *local buffers[SLOTS];
    // For a value of any dtype from each work-item.
    local int4 room[GROUP];
    if (get_local_id(0) == 0) {
        EACH_SLOT(FIND_BUFFER)
    }
    walk(table + p.table_offset, buffers, room);
#endif
}
