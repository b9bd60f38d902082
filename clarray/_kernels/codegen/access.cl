// The load and store hooks of the array NAME, made once for each array of a kernel. They move
// WIDTH elements (the lanes) between their stored type and T, the type that they are computed in.

typedef STORED NAME_t;
typedef LANE NAME_value;
typedef T NAME_lanes;
typedef BLOCK NAME_bits;
#if ALIGNED
typedef struct { BLOCK bits; } NAME_block;
#else
typedef struct __attribute__((packed)) { BLOCK bits; } NAME_block;
#endif

INLINE T NAME_widen(BLOCK bits)
{
#if HALF && NATIVE_FLOAT16
    return convert_T(as_HALVES(bits));
#elif HALF
    return LOADHALF(0, (private const half *)&bits);
#else
    return WIDENED;
#endif
}

INLINE BLOCK NAME_narrow(T values)
{
#if HALF && NATIVE_FLOAT16
    return as_BLOCK(convert_HALVES(values));
#elif HALF
    BLOCK bits;
    STOREHALF(values, 0, (private half *)&bits);
    return bits;
#else
    return NARROWED;
#endif
}

// One element.
INLINE LANE NAME_load(global const STORED *at)
{
#if HALF
    return vload_half(0, (global const half *)at);
#else
    return LOADED;
#endif
}

INLINE void NAME_store(global STORED *at, LANE value)
{
#if HALF
    vstore_half(value, 0, (global half *)at);
#else
    *at = ELEMENT;
#endif
}

// WIDTH neighbours.
INLINE T NAME_load_lanes(global const STORED *at)
{
#if WIDTH == 1
    return NAME_load(at);
#else
    return NAME_widen(((global const NAME_block *)at)->bits);
#endif
}

INLINE void NAME_store_lanes(global STORED *at, T values)
{
#if WIDTH == 1
    NAME_store(at, values);
#else
    ((global NAME_block *)at)->bits = NAME_narrow(values);
#endif
}

// The next WIDTH of `count` elements that lie `stride` apart. Spare lanes repeat the last element.
// The planner of an ALIGNED array has made sure of whole vectors, with stride 1 unless REPEATED.
// A DENSE array is the same, but for the alignment.
// A GPU takes any other array as LOOSE lanes, since a loop over them would leave its registers.
INLINE T NAME_gather(global const STORED *at, index_t stride, index_t count)
{
#if REPEATED
    return (T)(NAME_load(at));
#elif WIDTH == 1 || ALIGNED || DENSE
    return NAME_load_lanes(at);
#elif LOOSE && defined(MESA_GPU)
    BLOCK bits;
    UNROLLED
    for (int lane = 0; lane < WIDTH; lane++)
        bits[lane] = at[LESSER(lane, count - 1) * stride];
    return NAME_widen(bits);
#elif LOOSE
    union { BLOCK all; STORED each[WIDTH]; } bits;
    UNROLLED
    for (int lane = 0; lane < WIDTH; lane++)
        bits.each[lane] = at[LESSER(lane, count - 1) * stride];
    return NAME_widen(bits.all);
#else
#if STRIDED
    if (count >= WIDTH) {
        union { BLOCK all; STORED each[WIDTH]; } whole;
        READ_AHEAD(at);
        UNROLLED
        for (int lane = 0; lane < WIDTH; lane++)
            whole.each[lane] = at[lane * stride];
        return NAME_widen(whole.all);
    }
#endif
    if (stride == 1 && count >= WIDTH) {
        READ_AHEAD(at);
        return NAME_load_lanes(at);
    }
    if (stride == 0)
        return (T)(NAME_load(at));
    if (stride == 1 && MAY_READ_WHOLE(at, sizeof(BLOCK))) {
        const BLOCK whole = ((global const NAME_block *)at)->bits;
        return NAME_widen(PLACES < (PLACE)count ? whole : (BLOCK)(at[GREATER(count - 1, 0)]));
    }
    union { BLOCK all; STORED each[WIDTH]; } bits;
    ROLLED
    for (int lane = 0; lane < WIDTH; lane++) {
        bits.each[lane] = *at;
        at += lane + 1 < count ? stride : 0;
    }
    return NAME_widen(bits.all);
#endif
}

INLINE void NAME_scatter(global STORED *at, index_t stride, index_t count, T values)
{
#if WIDTH == 1 || ALIGNED || DENSE
    NAME_store_lanes(at, values);
#elif LOOSE && defined(MESA_GPU)
    const BLOCK bits = NAME_narrow(values);
    UNROLLED
    for (int lane = 0; lane < WIDTH; lane++) {
        if (lane < count)
            at[lane * stride] = bits[lane];
    }
#elif LOOSE
    const union { BLOCK all; STORED each[WIDTH]; } bits = {NAME_narrow(values)};
    UNROLLED
    for (int lane = 0; lane < WIDTH; lane++) {
        if (lane < count)
            at[lane * stride] = bits.each[lane];
    }
#else
    if (stride == 1 && count >= WIDTH) {
        NAME_store_lanes(at, values);
        return;
    }
    union { BLOCK all; STORED each[WIDTH]; } bits = {NAME_narrow(values)};
    ROLLED
    for (int lane = 0; lane < LESSER(count, WIDTH); lane++)
        at[lane * stride] = bits.each[lane];
#endif
}
