// What top_k's kernels share. An entry is an element's position and an unsigned key that grows with
// its merit. NaN counts as the greatest value, and -0 as +0.

#define SIGN ((key_value)1 << (8 * sizeof(key_value) - 1))
#define PARAMETERS \
    global const x_t *x, global const long *origins, global x_t *values, global long *indices, \
    const Params p

typedef struct UNPADDED {
    key_value key;
    POSITION position;
} Entry;

INLINE key_value key_of(x_value value, const Params *p)
{
#if IS_FLOAT
    const key_value bits = AS_KEY(value);
    const key_value rising = value != value ? ~(key_value)0 : bits & SIGN ? -bits : bits | SIGN;
#else
    const key_value rising = (key_value)value ^ (IS_SIGNED ? SIGN : 0);
#endif
    return p->largest ? rising : ~rising;
}

// Among equals, the first is the better.
INLINE bool is_better(Entry a, Entry b)
{
    return (a.key > b.key) | ((a.key == b.key) & (a.position < b.position));
}
