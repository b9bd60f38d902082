// What a CPU's loaders of a convolution share.

// The image's RUN of elements from `offset` on, or the first of them.
#ifdef a_compute
#define COPY_RUN(to, image, offset) put_lanes(to, a_compute(advance(image, p, DEPTH, offset), DEPTH, RUN), p)
#define FIRST_AT(image, offset) a_compute(advance(image, p, DEPTH, offset), DEPTH, 1)
#else
#define COPY_RUN(to, image, offset) copy_run(to, image.a + (offset), p)
#define FIRST_AT(image, offset) a_convert((a_lanes)(a_load(image.a + (offset))))
#endif

// Packs `count` elements, of which those from `first` to `end` are in the image and the others are
// padding. Each part may write up to a RUN too far, which the next part puts right.
INLINE void pack_line(packed_value *to, Cursor image, index_t offset, const Params *p,
                      index_t count, index_t first, index_t end)
{
    const index_t stride = p->image_strides[4];
    ROLLED
    for (index_t done = 0; done < first; done += RUN)
        clear_run(to + done, p);
    const index_t in_runs = stride == 1 ? LESSER(end, p->image_extent[1] - offset - RUN) : 0;
    index_t done = first;
    ROLLED
    for (; done < in_runs; done += RUN)
        COPY_RUN(to + done, image, offset + done);
    ROLLED
    for (; done < end; done++)
        put_first(to + done, FIRST_AT(image, offset + done * stride), p);
    ROLLED
    for (done = end; done < count; done += RUN)
        clear_run(to + done, p);
}
