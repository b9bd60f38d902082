// Finishes a CPU's product whose depth was cut into parts. Their sums lie p.part_size apart in
// `partials`, in rows of whole vectors, and are added in order. A work-item takes p.share vectors.

CPU_KERNEL(join_parts)
{
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
    for (index_t number = first; number < LESSER(first + p.share, p.count); number++) {
        const Tile tile = find_tile(origin, &p, number);
        const Cursor at = advance(advance(tile.matrix, &p, ROWS, tile.row), &p, COLUMNS, tile.column);
        acc_lanes sums = partials_load_lanes(at.partials);
        ROLLED
        for (index_t part = 1; part < p.parts; part++) {
            global const partials_t *next = at.partials + part * p.part_size;
            PREFETCH(next + 4 * LANES);
            sums = add(sums, partials_load_lanes(next));
        }
        const index_t left = p.shape[COLUMNS] - tile.column;
        store_first(at.out, p.out_strides[COLUMNS], left, epilogue(at, &p, COLUMNS, left, sums));
    }
}
