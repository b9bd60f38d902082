// Work-groups that all run at once take the links of a table in turn. The table has a header, the
// links, and their slots and arguments; then the tables of any links that are runs of steps.

typedef struct {
    uint arrivals;
    uint last_arrival;
    int links;
    // Of the part before those tables, in units of 16 bytes.
    int size;
    // How many bytes of each slot are worth fetching before they are needed.
    int fetched[1 + SLOTS];
} Header;

#define SLOT_PARAMETER(number) global char *slot##number,
#define FIND_BUFFER(number) buffers[1 + number] = slot##number + p.slot##number##_offset;
#define RUN_LINK(number) \
    case number: \
        link##number(held + link.arguments, held + link.slots, buffers); \
        break;

#define CACHE_LINE 128

// Brings what a link will be the first to read as far as the second-level cache. Most work-groups
// come to a link early, having had no part in the one before. The first takes part in all.
static inline void fetch_early(Link link, local const Header *header, global char *local const *buffers, int groups)
{
    const int first = ((get_group_id(0) - 1) * GROUP + get_local_id(0)) * CACHE_LINE;
    for (int slot = link.first_new_slot; slot < link.end_slot; slot++) {
        _Pragma("unroll 1")
        for (int byte = first; byte < header->fetched[slot]; byte += (groups - 1) * GROUP * CACHE_LINE)
            asm volatile("prefetch.global.L2 [%0];" :: "l"((ulong)(buffers[slot] + byte)));
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void chain(global uchar *tables, EACH_SLOT(SLOT_PARAMETER) const Params p)
{
    // Each wait empties the first-level cache, so the links are read from local memory.
    local uint4 room[ROOM / 16];
    global char *local buffers[1 + SLOTS];
    local const uchar *held = (local const uchar *)room;
    global Header *header = (global Header *)(tables + p.table_offset);
    const int item = get_local_id(0);
    const int links = header->links;
    const uint last_arrival = header->last_arrival;
    for (int place = 1 + item; place < header->size; place += GROUP)
        room[place] = ((global const uint4 *)header)[place];
    if (item == 0) {
        buffers[0] = (global char *)header;
        EACH_SLOT(FIND_BUFFER)
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    _Pragma("unroll 1")
    for (int number = 0; number < links; number++) {
        const Link link = ((local const Link *)(held + sizeof(Header)))[number];
        if (get_group_id(0) > 0)
            fetch_early(link, (local const Header *)held, buffers, p.groups);
        if (get_group_id(0) >= link.groups)
            continue;
        if (item == 0 && link.awaited)
            await(&header->arrivals, link.awaited);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        switch (link.kind) {
            EACH_KIND(RUN_LINK)
        }
        if (item == 0 && link.arrives)
            arrive(&header->arrivals, last_arrival);
    }
}
