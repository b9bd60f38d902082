// Compute capability 9.0's products, in which four warps multiply 64 rows straight from local
// memory. The OpenCL compiler refuses these instructions, so they pass through it as comments, and
// the runtime uncovers them in the PTX (see hopper.py). MMA_REGISTERS and MMA_SUMS list the sums.

#define HOPPER(instruction) "/" "/ sm_90a: " instruction

// Describes a slab with shuffled 128-byte lines: 64 lines are 8192 bytes, and 8 lines are 1024.
INLINE ulong describe_slab(uint address)
{
    return (address >> 4 & 0x3FFF) | (8192UL >> 4) << 16 | (1024UL >> 4) << 32 | 1UL << 62;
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

// Starts to add the product of 64 rows and all the tile's columns, 32 bytes deep, to the sums.
INLINE void start_product(acc_value (*sums)[4], ulong a, ulong b)
{
    asm volatile(HOPPER("wgmma.mma_async.sync.aligned." MMA_FORM " " MMA_REGISTERS ";")
                 : MMA_SUMS(sums) : "l"(a), "l"(b));
}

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
