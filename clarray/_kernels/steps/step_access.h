// How a CPU's steps move vectors with the hooks NAME. The rarer cases are shared by all steps, which
// keeps a program of many kinds quick to build.

#if CPU

#define NAME_width (int)(sizeof(NAME_bits) / sizeof(NAME_t))

STEP NAME_lanes NAME_read_apart(global const NAME_t *at, int stride, int count)
{
    return NAME_gather(at, stride, count);
}

STEP void NAME_write_apart(global NAME_t *at, int stride, int count, NAME_lanes values)
{
    NAME_scatter(at, stride, count, values);
}

INLINE NAME_lanes NAME_read(global const NAME_t *at, int stride, int count)
{
    if (NAME_width == 1 || (stride == 1 && count >= NAME_width))
        return NAME_load_lanes(at);
    return stride == 0 ? (NAME_lanes)(NAME_load(at)) : NAME_read_apart(at, stride, count);
}

INLINE void NAME_write(global NAME_t *at, int stride, int count, NAME_lanes values)
{
    if (NAME_width == 1 || (stride == 1 && count >= NAME_width))
        NAME_store_lanes(at, values);
    else
        NAME_write_apart(at, stride, count, values);
}

#endif
