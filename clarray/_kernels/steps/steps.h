// The words that steps are written in. A table has a header and five sections, each with its
// entries for one step after another:
//   rows      the shape, innermost axis first; the counts below; the strides of each array
//   offsets   for each array, in elements
//   slots     for each array, which buffer it lies in
//   kinds     which code takes the step
//   scalars   their bytes, with no padding

typedef struct {
    global const int4 *rows;
    global const long *offsets;
    global const uchar *slots;
    global const uchar *scalars;
} Place;

#if CPU
typedef global char *const *Buffers;
typedef void *Room;
// PoCL compiles three copies of whatever is inlined into a kernel.
#define STEP static __attribute__((noinline))
#else
typedef global char *local const *Buffers;
typedef local void *Room;
#define STEP INLINE
#endif

#define STEP_PARAMETERS Place *next, Buffers buffers, Room room
#define SHAPE_AND_COUNTS \
    const int4 shape = next->rows[0]; \
    const int results = next->rows[1].s0; \
    const int rank = next->rows[1].s1; \
    const int team = next->rows[1].s2
#define ARRAY(name, hooks, place) \
    global hooks##_t *const name##_start = \
        (global hooks##_t *)buffers[next->slots[place]] + next->offsets[place]; \
    const int4 name##_strides = next->rows[2 + place]
#define SCALAR(name, type, lanes, first) \
    typedef struct __attribute__((packed)) { type value; } name##_packed; \
    const lanes name = (lanes)(((global const name##_packed *)(next->scalars + first))->value)
#define SKIP(arrays, scalar_bytes) \
    next->rows += 2 + arrays; \
    next->offsets += arrays; \
    next->slots += arrays; \
    next->scalars += scalar_bytes

// These go by `here`, the position; `lane_axis`, which is 1 on the axis that vectors run along; and
// `left`, the number of positions from here to its end.
#define DOT(a, b) (a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3)
#define AT(name) (name##_start + DOT(here, name##_strides))
#if CPU
#define READ(name, hooks) \
    const hooks##_lanes name = hooks##_read(AT(name), DOT(lane_axis, name##_strides), left)
#define WRITE(hooks, values) hooks##_write(AT(out), DOT(lane_axis, out_strides), left, values)
#define FOR_EACH_SHEET(here) \
    ROLLED \
    for (here.s3 = 0; here.s3 < shape.s3; here.s3++) \
        ROLLED \
        for (here.s2 = 0; here.s2 < shape.s2; here.s2++)
#else
#define READ(name, hooks) const hooks##_value name = hooks##_load(AT(name))
#define WRITE(hooks, value) hooks##_store(AT(out), value)

// Returns the position numbered `flat` in the first `rank` axes of `shape`.
INLINE int4 unravel(uint flat, int4 shape, int rank)
{
    int4 position = (int4)(flat, 0, 0, 0);
    if (rank > 1) {
        position.s1 = flat / shape.s0;
        position.s0 -= position.s1 * shape.s0;
    }
    if (rank > 2) {
        position.s2 = (uint)position.s1 / shape.s1;
        position.s1 -= position.s2 * shape.s1;
        position.s3 = (uint)position.s2 / shape.s2;
        position.s2 -= position.s3 * shape.s2;
    }
    return position;
}
#endif
