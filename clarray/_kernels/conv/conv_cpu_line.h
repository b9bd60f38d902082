// What a CPU's loaders of a convolution share.

// Packs `count` elements, of which those from `first` to `end` are in the image and the others are
// padding. Each part may write up to a RUN too far, which the next part puts right.
INLINE void pack_line(packed_value *to, global const a_t *image, index_t offset, const Params *p,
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
        copy_run(to + done, image + offset + done, p);
    ROLLED
    for (; done < end; done++)
        put_first(to + done, a_convert((a_lanes)(a_load(image + (offset + done * stride)))), p);
    ROLLED
    for (done = end; done < count; done += RUN)
        clear_run(to + done, p);
}
