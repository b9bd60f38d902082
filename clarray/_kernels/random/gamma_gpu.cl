// What sample.cl does for gamma.h, in one flat loop. A work-item that accepts goes on to its next
// position while its neighbours try again, where it would otherwise wait for the last of them.

kernel void sample(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = get_group_id(0) * p.share;
    const index_t end = LESSER(first + p.share, p.count);
    Stream stream = {first + get_local_id(0), key, call, 1};
    Gamma gamma = {NAN, NAN, NAN};
    while (stream.block < end) {
        const Cursor at = locate(origin, &p, 0, stream.block);
        T value = a_load(at.a);
        if (value != gamma.shape)
            gamma = gamma_of(value);
        if (!try_gamma(&stream, gamma, gamma.centre < INFINITY, &value)) {
            out_store(at.out, lowered(&stream, value, gamma.shape));
            stream.block += GROUP;
            stream.turn = 1;
        }
    }
}
