// Compute capability 9.0's products, in which four warps multiply 64 rows straight from local
// memory. The OpenCL compiler refuses these instructions, so they pass through it as comments, and
// the runtime uncovers them in the PTX (see hopper.py). MMA_REGISTERS and MMA_SUMS list the sums.

#define HOPPER(instruction) "/" "/ sm_90a: " instruction

// Describes shuffled lines of 32, 64 or 128 `bytes`, each 8 of which start `pitch` after the last 8.
// Where lines run along the side, those of its next 64 places are 8192 bytes on.
INLINE ulong describe_lines(uint address, int bytes, ulong pitch)
{
    const ulong shuffle = bytes == 128 ? 1 : bytes == 64 ? 2 : 3;
    return (address >> 4 & 0x3FFF) | (8192UL >> 4) << 16 | (pitch >> 4) << 32 | shuffle << 62;
}

INLINE ulong describe_slab(uint address)
{
    return describe_lines(address, 128, 1024);
}

INLINE ulong moved(ulong lines, uint bytes)
{
    return (lines & 0xFFFFFFFF00000000UL) | (uint)lines + (bytes >> 4);
}

// The number of this work-item's four warps, in a way that shows the assembler that a warp agrees.
INLINE uint warpgroup(void)
{
    uint number;
    asm volatile("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(number) : "r"((uint)get_local_id(0) / 128));
    return number;
}

// Lets the tensor cores see this work-item's finished copies.
INLINE void publish_copies(void)
{
    asm volatile(HOPPER("fence.proxy.async.shared::cta;") ::: "memory");
}

// Naming the sums keeps the compiler from moving their zeroing past the fence.
INLINE void open_products(acc_value (*sums)[4])
{
    asm volatile(HOPPER("wgmma.fence.sync.aligned;") : MMA_SUMS(sums) :: "memory");
}

#define MMA HOPPER("wgmma.mma_async.sync.aligned." MMA_FORM " " MMA_REGISTERS ";")

// Starts to add the product of 64 rows and all the tile's columns, 32 bytes deep, to the sums.
#if HOLDS_A
INLINE void start_product(acc_value (*sums)[4], const uint *a, ulong b)
{
    asm volatile(MMA : MMA_SUMS(sums) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}
#else
INLINE void start_product(acc_value (*sums)[4], ulong a, ulong b)
{
    asm volatile(MMA : MMA_SUMS(sums) : "l"(a), "l"(b));
}
#endif

INLINE void close_products(void)
{
    asm volatile(HOPPER("wgmma.commit_group.sync.aligned;") ::: "memory");
}

// Waits for all groups of products but the latest LAG.
INLINE void await_older_products(void)
{
    asm volatile(HOPPER("wgmma.wait_group.sync.aligned %0;") :: "n"(LAG) : "memory");
}

INLINE void await_all_products(acc_value (*sums)[4])
{
    asm volatile(HOPPER("wgmma.wait_group.sync.aligned 0;") : MMA_SUMS(sums) :: "memory");
}
