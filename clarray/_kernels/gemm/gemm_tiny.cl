// Many products so small that a tile would be nearly empty. Each element is summed on its own.

INLINE void make_element(Cursor matrix, const Params *p, index_t row, index_t column)
{
    Cursor at = advance(advance(matrix, p, ROWS, row), p, COLUMNS, column);
    acc_lanes sum = 0;
    UNROLLED
    for (int place = 0; place < MOST_DEPTH; place++) {
        if (place < p->shape[DEPTH])
            sum = multiply_add(a_convert(a_load(at.a)), b_convert(b_load(at.b)), sum);
        at = advance(at, p, DEPTH, 1);
    }
    store_sums(matrix, p, row, column, sum);
}

#if CPU

// A work-item takes p.share consecutive matrices.
CPU_KERNEL(gemm)
{
    const Cursor origin = ORIGIN;
    for (index_t batch = group * p.share; batch < LESSER((group + 1) * p.share, p.count); batch++) {
        const Cursor matrix = locate(origin, &p, BATCH, batch);
        ROLLED
        for (index_t row = 0; row < p.shape[ROWS]; row++) {
            ROLLED
            for (index_t column = 0; column < p.shape[COLUMNS]; column++)
                make_element(matrix, &p, row, column);
        }
    }
}

#else

// Neighbouring work-items take neighbouring elements.
kernel void gemm(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t number = get_global_id(0);
    if (number >= p.count)
        return;
    const index_t line = QUOTIENT(number, p.shape[COLUMNS]);
    const index_t batch = QUOTIENT(line, p.shape[ROWS]);
    const Cursor matrix = locate(origin, &p, BATCH, batch);
    make_element(matrix, &p, line - batch * p.shape[ROWS], number - line * p.shape[COLUMNS]);
}

#endif
