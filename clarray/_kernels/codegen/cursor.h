// A Cursor points at one position of a loop nest in all of a kernel's arrays at once, and carries
// its scalars. Axis 0 is the innermost. The prelude lists the names in INPUTS, OUTPUTS and SCALARS.

#define INPUT_PARAMETER(name) global const name##_t *name,
#define OUTPUT_PARAMETER(name) global name##_t *name,
#define SCALAR_PARAMETER(name) , const name##_value name
#define INPUT_FIELD(name) global const name##_t *name;
#define OUTPUT_FIELD(name) global name##_t *name;
#define SCALAR_FIELD(name) name##_value name;
#define ARRAY_ORIGIN(name) name + p.name##_offset,
#define ARGUMENT(name) name,
#define SCALAR_ARGUMENT(name) , name
#define SCALAR_VALUE(name) name,
#define MOVE(name) at.name += steps * p->name##_strides[axis];

// A type for `all` the lanes of a vector, and the way to index them. Mesa keeps unions in scratch.
#ifndef MESA_GPU
#define SPLIT(vector, value) union { vector all; value each[LANES]; }
#define INDEXED(split) (split).each
#else
#define SPLIT(vector, value) struct { vector all; }
#if LANES > 1
#define INDEXED(split) (split).all
#else
#define INDEXED(split) (&(split).all)
#endif
#endif
#define LANE_AT(split, lane) INDEXED(split)[lane]

// A kernel's parameter list, and the cursor on its first element.
#define OPERANDS \
    INPUTS(INPUT_PARAMETER) OUTPUTS(OUTPUT_PARAMETER) const Params p SCALARS(SCALAR_PARAMETER)
#define ORIGIN {INPUTS(ARRAY_ORIGIN) OUTPUTS(ARRAY_ORIGIN) SCALARS(SCALAR_VALUE)}

// Begins a kernel for groups of one work-item, whose body is told its `group`. PoCL compiles three
// copies of a kernel, and of any function that asks where it is, so the body is neither.
#define CPU_KERNEL(name) \
    static __attribute__((noinline)) void name##_body(const index_t group, OPERANDS); \
    kernel void name(OPERANDS) \
    { \
        name##_body(get_group_id(0), INPUTS(ARGUMENT) OUTPUTS(ARGUMENT) p SCALARS(SCALAR_ARGUMENT)); \
    } \
    static void name##_body(const index_t group, OPERANDS)

// In such a kernel, goes through the work-item's p.share consecutive positions of p.count, a row at
// a time. ROW_START is the cursor on the position `next`, which has ROW_LENGTH of them left in its row.
#define FOR_EACH_ROW(next) \
    for (index_t next = group * p.share, end = LESSER(next + p.share, p.count), \
                 row = QUOTIENT(next, p.shape[0]), column = next - row * p.shape[0]; \
         next < end; next += ROW_LENGTH(next), row++, column = 0)
#define ROW_LENGTH(next) LESSER(p.shape[0] - column, end - next)
#define ROW_START(origin) advance(locate(origin, &p, 1, row), &p, 0, column)

typedef struct UNPADDED {
    INPUTS(INPUT_FIELD)
    OUTPUTS(OUTPUT_FIELD)
    SCALARS(SCALAR_FIELD)
} Cursor;

// `axis` must be known at build time, or a GPU copies Params to slow memory.
INLINE Cursor advance(Cursor at, const Params *p, int axis, index_t steps)
{
    INPUTS(MOVE)
    OUTPUTS(MOVE)
    return at;
}

// Where every input steps by one element along `axis` or stays put, a CPU can read them with the
// strides of without_gaps. The compiler then drops the other cases of a gather from the loop.
#define HAS_NO_GAPS(name) && (count_t)p->name##_strides[axis] <= 1
#define CLOSE_GAPS(name) known->name##_strides[axis] = p->name##_strides[axis] != 0;
#define COPY_STRIDE(name) known->name##_strides[axis] = p->name##_strides[axis];

INLINE bool has_no_gaps(const Params *p, int axis)
{
    return LANES > 1 INPUTS(HAS_NO_GAPS);
}

INLINE void without_gaps(Params *known, const Params *p, int axis)
{
    INPUTS(CLOSE_GAPS)
    OUTPUTS(COPY_STRIDE)
}

// Moves to the position numbered `flat` among the axes from `first_axis` outwards.
INLINE Cursor locate(Cursor at, const Params *p, int first_axis, index_t flat)
{
    UNROLLED
    for (int axis = first_axis; axis < MAX_RANK; axis++) {
#if defined(INTEL_GPU) || defined(MESA_GPU)
        // Given a return in this loop, their compilers copy Params to private memory.
        const index_t outer = axis + 1 < p->rank ? QUOTIENT(flat, p->shape[axis]) : 0;
#else
        if (axis + 1 >= p->rank)
            return advance(at, p, axis, flat);
        const index_t outer = QUOTIENT(flat, p->shape[axis]);
#endif
        at = advance(at, p, axis, flat - outer * p->shape[axis]);
        flat = outer;
    }
    return at;
}
