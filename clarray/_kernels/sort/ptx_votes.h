// The votes of NVIDIA's warps, by which sort_radix.cl ranks a tile's elements.

#define PTX_HAS_TWIN 1
#ifndef PORTABLE
#define sort_shuffles 1
#define WARP_BARRIER() asm volatile("bar.warp.sync -1;" ::: "memory")

// Returns a bit for each work-item of the warp that has the same digit.
INLINE uint peers_of(uint digit)
{
    uint peers = ~0u;
    UNROLLED
    for (int bit = 0; bit < 8; bit++) {
        uint alike;
        asm volatile(
            "{ .reg .pred has; and.b32 %0, %1, %2; setp.ne.u32 has, %0, 0;"
            " vote.sync.ballot.b32 %0, has, -1; @!has not.b32 %0, %0; }"
            : "=r"(alike) : "r"(digit), "r"(1u << bit));
        peers &= alike;
    }
    return peers;
}

#endif
