// What comes before the links of a chain, and so has none of their words; see chain.py.

typedef struct {
    int kind;
    int groups;
    // How many arrivals must have been counted before it starts; 0 if it need not wait.
    uint awaited;
    // Whether its work-groups count their arrival at its end.
    int arrives;
    // Where these start in the table, in bytes.
    int slots;
    int arguments;
    // The slots that no earlier link has.
    int first_new_slot;
    int end_slot;
} Link;

// The address of local memory that only this place in the source has.
#define LOCAL_ROOM(bytes, alignment) ({ \
        ulong address; \
        asm volatile("{ .shared .align %2 .b8 room[%1]; mov.u64 %0, room; }" \
                     : "=l"(address) : "n"((int)(bytes)), "n"(alignment)); \
        address; \
    })

// The same bytes by an address that any function takes for private memory.
static inline __attribute__((always_inline)) const void *as_private(local const void *at)
{
    ulong address;
    asm("cvta.shared.u64 %0, %1;" : "=l"(address) : "l"((ulong)at));
    return (const void *)address;
}

// A barrier among the first `items` work-items. It tells whether all of them have finished the link.
// Those that have keep coming to it, since PTX's own barriers do not wait for a kernel that has ended.
static inline __attribute__((always_inline)) bool meet(int items, bool has_finished)
{
    uint have_all;
    asm volatile("{ .reg .pred vote; setp.ne.u32 vote, %2, 0; barrier.red.and.pred vote, 1, %1, vote;"
                 " selp.u32 %0, 1, 0, vote; }" : "=r"(have_all) : "r"(items), "r"((uint)has_finished) : "memory");
    return have_all;
}

// Counts an arrival, after this work-group's writes. The last of all leaves the count at 0.
static inline __attribute__((always_inline)) void arrive(global uint *count, uint last)
{
    asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" :: "l"((ulong)count), "r"(last) : "memory");
}

static inline __attribute__((always_inline)) void await(global uint *count, uint awaited)
{
    uint seen;
    for (uint looks = 0; looks < 1 << 26; looks++) {
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"((ulong)count) : "memory");
        if (seen >= awaited)
            return;
    }
    // Some work-group has never run, so an error is better than a wait with no end.
    asm volatile("trap;");
}
