// One level of divide and conquer on a real `band` of order p.n. Neighbouring blocks of p.half_size
// rows, whose rising VALUES and whose `vectors` are known, merge in pairs. The last may be short, or
// alone. A merge is the eigenproblem of D + z z^T, and `mixing` gets its vectors.
//
// If SINGULAR, the band is bidiagonal, D has the squares of the values, and the matrices have the
// right vectors and then p.n more rows for the left ones. A block then lacks its last row, which is
// what ties it to the next. So its first value is a zero, whose left vector stands for that row.
//
// A merge gives each old column a slot. The first slots are the poles of the secular equation, and
// those that deflate count down from the last. `numbers` and `places` have these columns.

#define NUMBERS(column) (&ENTRY(numbers, merge.first, column))
#define VALUES NUMBERS(0)
// These five are in units of the merge's UNIT.
#define POLES NUMBERS(1)
#define WEIGHTS NUMBERS(2)
#define FOUND NUMBERS(3)
// A root is an offset from its nearest pole, so that its distances from all poles are accurate.
#define NEAREST NUMBERS(4)
#define OFFSETS NUMBERS(5)
#define COSINES NUMBERS(6)
#define SINES NUMBERS(7)
#define UNIT NUMBERS(8)[0]

#define PLACES(column) (&ENTRY(places, merge.first, column))
#define SOURCES PLACES(0)
// The columns that each rotation takes the weight from, and gives it to.
#define GIVERS PLACES(1)
#define TAKERS PLACES(2)
#define POLE_COUNT PLACES(3)[0]
#define ROTATION_COUNT PLACES(4)[0]

typedef struct {
    index_t first, size;
    // The slot, row or column that this work-item has.
    index_t own;
} Merge;

INLINE Merge merge_around(index_t place, const Params *p)
{
    const index_t first = place & -(2 * p->half_size);
    const Merge merge = {first, LESSER(2 * p->half_size, p->n - first), place - first};
    return merge;
}

// Declares the cursor `at` and the `merge` for one of a matrix's p.n tasks.
#define TAKE_UP(task) \
    const index_t matrix = QUOTIENT(task, p.n); \
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix); \
    const Merge merge = merge_around((task) - matrix * p.n, &p)

// How far apart two values are as poles.
INLINE T distance_to(T value, T from)
{
    return SINGULAR ? (value - from) * (value + from) : value - from;
}
