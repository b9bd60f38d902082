// Arithmetic on the entries of a matrix, which have the type T and are real or COMPLEX.
// The prelude has `product`, `quotient` and `accumulated`.

#if COMPLEX

INLINE PART real_part(T a)
{
    return a.x;
}

INLINE T from_real(PART a)
{
    return (T)(a, 0.0);
}

INLINE T conjugate(T a)
{
    return (T)(a.x, -a.y);
}

INLINE PART modulus(T a)
{
    return hypot(a.x, a.y);
}

INLINE T direction(T a)
{
    return a / modulus(a);
}

// A cheap stand-in for the modulus, which cannot overflow.
INLINE PART largest_part(T a)
{
    return fabs(a.x) > fabs(a.y) || a.x != a.x ? fabs(a.x) : fabs(a.y);
}

// The size by which LAPACK chooses a pivot.
INLINE PART pivot_size(T a)
{
    return fabs(a.x) + fabs(a.y);
}

INLINE T shifted(T a, int exponent)
{
    return (T)(ldexp(a.x, exponent), ldexp(a.y, exponent));
}

#else

#define real_part(a) (a)
#define from_real(a) (a)
#define conjugate(a) (a)
#define modulus(a) fabs(a)
#define direction(a) ((a) != (a) ? (a) : copysign(1.0, a))
#define largest_part(a) fabs(a)
#define pivot_size(a) fabs(a)
#define shifted(a, exponent) ldexp(a, exponent)

#endif

// The smallest normal number, and the gap after 1.
#if BITS == 32
#define LEAST_NORMAL 0x1p-126f
#define ROUNDING 0x1p-23f
#else
#define LEAST_NORMAL 0x1p-1022
#define ROUNDING 0x1p-52
#endif

INLINE PART squared_modulus(T a)
{
    return real_part(product(conjugate(a), a));
}

// A power of two that keeps the reciprocal of `a` from overflowing, and from losing bits.
INLINE PART safe_factor(T a)
{
    const PART size = largest_part(a);
    return size > 0x1p64f ? 0x1p-32f : size < 0x1p-64f ? 0x1p64f : 1.0f;
}

#define minus_product(from, a, b) accumulated(-(a), b, from)

// An entry of the block `name`, at which the cursor `at` points.
#define ENTRY(name, row, column) at.name[(row) * p.name##_down + (column) * p.name##_across]
#define FOR_EACH(index, count) UNROLLED for (int index = 0; index < (count); index++)
#define FULL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define WHOLE_GROUP __attribute__((reqd_work_group_size(GROUP, 1, 1)))
