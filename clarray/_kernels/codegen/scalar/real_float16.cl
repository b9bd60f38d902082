// What storing a value as float16 and loading it again would give.
T round_to_float16(T x)
{
#ifdef MESA
    // Its compiler drops a conversion to half and back. Half-way cases go to the even neighbour.
    const WRAPPING bits = as_WRAPPING(x);
    const T normal = as_T((bits + 0xFFF + (bits >> 13 & 1)) >> 13 << 13);
    const T finite = fabs(x) < (T)0x1p-14f ? rint(x * 0x1p24f) * 0x1p-24f : normal;
    return fabs(x) < (T)65520.0 ? finite : x * (T)INFINITY;
#else
    T room;
    STOREHALF(x, 0, (private half *)&room);
    return LOADHALF(0, (private const half *)&room);
#endif
}
