// The words that steps are written in. A table has a header and five sections, each with its
// entries for one step after another:
//   rows      the counts; the shape, innermost axis first; the strides of each array
//   offsets   for each array, in elements
//   slots     for each array, which buffer it lies in
//   kinds     which code takes the step
//   scalars   their bytes, with no padding
// The counts are of the results and of the work-items in a team; then come two reciprocals.

typedef struct {
    global const int4 *rows;
    global const long *offsets;
    global const uchar *slots;
    global const uchar *scalars;
    int4 counts;
} Place;

#if CPU
typedef global char *const *Buffers;
typedef void *Room;
// PoCL compiles three copies of whatever is inlined into a kernel.
#define STEP static __attribute__((noinline))
#define READ_COUNTS(rows) (int4)0
#else
typedef global char *local const *Buffers;
typedef local void *Room;
#define STEP INLINE
// They are read a step ahead. After the last row come offsets, which are never used as counts.
#define READ_COUNTS(rows) (rows)[0]
#endif

#define STEP_PARAMETERS Place *next, Buffers buffers, Room room
// Moves on to the next step's entries at once, and keeps this one's place.
#define BEGIN(sizes) BEGIN_WITH sizes
#define BEGIN_WITH(arrays, scalar_bytes) \
    const Place own = *next; \
    next->rows += 2 + arrays; \
    next->offsets += arrays; \
    next->slots += arrays; \
    next->scalars += scalar_bytes; \
    next->counts = READ_COUNTS(next->rows); \
    const int4 counts = own.counts; \
    const int results = counts.s0; \
    const int team = counts.s1; \
    const int4 shape = own.rows[1]
#define ARRAY(name, hooks, place) \
    global hooks##_t *const name##_start = \
        (global hooks##_t *)buffers[own.slots[place]] + own.offsets[place]; \
    const int4 name##_strides = own.rows[2 + place]
#define SCALAR(name, type, first) \
    typedef struct __attribute__((packed)) { type value; } name##_packed; \
    const type name##_given = ((global const name##_packed *)(own.scalars + first))->value

// These go by `here`, the position; `lane_axis`, which is 1 on the axis that vectors run along; and
// `left`, the number of positions from here to its end.
#define DOT(a, b) (a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3)
#define AT(name) (name##_start + DOT(here, name##_strides))
#define READ_ONE(name, hooks) const hooks##_value name = hooks##_load(AT(name))
#if CPU
#define READ(name, hooks) \
    const hooks##_lanes name = hooks##_read(AT(name), DOT(lane_axis, name##_strides), left)
#define READ_DENSE(name, hooks) \
    const hooks##_lanes name = \
        name##_strides.s0 ? hooks##_load_lanes(AT(name)) : (hooks##_lanes)(hooks##_load(AT(name)))
#define WRITE(hooks, values) hooks##_write(AT(out), DOT(lane_axis, out_strides), left, values)
#define FOR_EACH_SHEET(here) \
    ROLLED \
    for (here.s3 = 0; here.s3 < shape.s3; here.s3++) \
        ROLLED \
        for (here.s2 = 0; here.s2 < shape.s2; here.s2++)
#else
#define READ READ_ONE
#define WRITE(hooks, value) hooks##_store(AT(out), value)

// Returns the position numbered `flat` in the first `rank` axes of `shape`. The reciprocals are
// those of its first two sizes, times 2^31 and rounded up, which is exact for so few elements.
INLINE int4 unravel(uint flat, int4 shape, int2 reciprocals, int rank)
{
    int4 position = (int4)(rank > 0 ? flat : 0, 0, 0, 0);
    if (rank > 1) {
        position.s1 = mul_hi(2 * flat, (uint)reciprocals.s0);
        position.s0 -= position.s1 * shape.s0;
    }
    if (rank > 2) {
        position.s2 = mul_hi(2 * (uint)position.s1, (uint)reciprocals.s1);
        position.s1 -= position.s2 * shape.s1;
    }
    if (rank > 3) {
        position.s3 = (uint)position.s2 / shape.s2;
        position.s2 -= position.s3 * shape.s2;
    }
    return position;
}
#endif
