// NVIDIA's tensor cores and asynchronous copies, from compute capability 8.0 on. The portable
// twin of all that is built on them is gemm_gpu.cl.

// An address in local memory, as PTX takes it.
INLINE uint local_address(local const void *at)
{
    return (uint)(ulong)at;
}

// Starts to copy `bytes` of an aligned 16-byte chunk; the rest of it becomes zeros. What lies
// beside it comes as far as the second-level cache.
INLINE void copy_chunk(uint to, global const void *from, int bytes)
{
    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;"
                 :: "r"(to), "l"((ulong)from), "r"(bytes) : "memory");
}

// The same by way of the first-level cache, for a chunk that will be wanted again.
INLINE void copy_shared_chunk(uint to, global const void *from, int bytes)
{
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
                 :: "r"(to), "l"((ulong)from), "r"(bytes) : "memory");
}

INLINE void fill_chunk(uint to, uint word)
{
    asm volatile("st.shared.v4.b32 [%0], {%1, %1, %1, %1};" :: "r"(to), "r"(word) : "memory");
}

INLINE void close_copy_group(void)
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits for all of this work-item's groups of copies but the latest AHEAD - 1.
INLINE void await_oldest_copies(void)
{
    asm volatile("cp.async.wait_group %0;" :: "n"(AHEAD - 1) : "memory");
}

INLINE void await_all_copies(void)
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

// Each 8 work-items of a warp name the 16-byte rows of one of four matrices.
INLINE void load_matrices(uint *words, uint row, bool transposed)
{
    if (transposed)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row));
}

#if defined(MMA_FORM) && !WARPGROUPS
// Adds the product of 16 rows and 8 columns, 32 bytes deep, to a warp's sums.
INLINE void multiply_fragments(acc_value *sums, const uint *a, const uint *b)
{
    asm volatile("mma.sync.aligned." MMA_FORM
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : MMA_SUM(sums[0]), MMA_SUM(sums[1]), MMA_SUM(sums[2]), MMA_SUM(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
#endif

INLINE uint add_bytes(uint total, uint word, bool is_signed)
{
    if (is_signed)
        asm("dp4a.s32.s32 %0, %1, 0x01010101, %0;" : "+r"(total) : "r"(word));
    else
        asm("dp4a.u32.u32 %0, %1, 0x01010101, %0;" : "+r"(total) : "r"(word));
    return total;
}

// The sum over each four neighbouring work-items.
INLINE uint add_quarters(uint word)
{
    UNROLLED
    for (int distance = 1; distance <= 2; distance++) {
        uint other;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(word), "r"(distance));
        word += other;
    }
    return word;
}

// A barrier that also tells whether any work-item of the group has `mine`.
INLINE bool any_in_group(bool mine)
{
    uint found;
    asm volatile("{ .reg .pred vote; setp.ne.u32 vote, %1, 0; bar.red.or.pred vote, 0, vote;"
                 " selp.u32 %0, 1, 0, vote; }" : "=r"(found) : "r"((uint)mine) : "memory");
    return found;
}
