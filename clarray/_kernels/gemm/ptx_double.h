// NVIDIA's float64 tensor cores, on compute capability 9.0.

// Starts to copy an aligned piece of 4, 8 or 16 bytes, or to write zeros if it does not exist.
INLINE void copy_piece(uint to, global const void *from, int size, bool exists)
{
    if (size == 4)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;"
                     :: "r"(to), "l"((ulong)from), "r"(exists ? 4 : 0) : "memory");
    else if (size == 8)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;"
                     :: "r"(to), "l"((ulong)from), "r"(exists ? 8 : 0) : "memory");
    else
        copy_chunk(to, from, exists ? 16 : 0);
}

// Reads local memory by its 32-bit address, into which the assembler folds constants.
INLINE float read_float(uint at)
{
    float x;
    asm volatile("ld.shared.f32 %0, [%1];" : "=f"(x) : "r"(at) : "memory");
    return x;
}

INLINE float2 read_float2(uint at)
{
    float x, y;
    asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(x), "=f"(y) : "r"(at) : "memory");
    return (float2)(x, y);
}

INLINE double read_double(uint at)
{
    double x;
    asm volatile("ld.shared.f64 %0, [%1];" : "=d"(x) : "r"(at) : "memory");
    return x;
}

INLINE double2 read_double2(uint at)
{
    double x, y;
    asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"(x), "=d"(y) : "r"(at) : "memory");
    return (double2)(x, y);
}

// Leaves the float64 units, which a subtraction would take, to the products.
INLINE double flip_sign(double x)
{
    asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; xor.b32 high, high, 0x80000000;"
        " mov.b64 %0, {low, high}; }" : "+d"(x));
    return x;
}

// Adds the product of 16 rows and 8 columns, ITEM_DEPTH deep, to a warp's sums. For each 4 places
// of the depth, work-item 4 g + t gives place t of the rows g and g + 8, and of the column g. Its
// sums are the columns 2 t and 2 t + 1 of those two rows.
INLINE void multiply_doubles(double *sums, const double *a, const double *b)
{
#if ITEM_DEPTH == 4
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                 : "d"(a[0]), "d"(a[1]), "d"(b[0]));
#else
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                 : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#endif
}
