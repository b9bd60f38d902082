// A work-item takes one vector of the inner axis, at one position, in a band of ROWS rows of the
// second axis. These share its divisions and its taps, and their loads are in flight together.

kernel void resize(PARAMETERS)
{
    const index_t item = get_global_id(0);
    if (item >= p.count)
        return;
    const index_t vectors = p.inner / LANES;
    const index_t bands = (p.outer_size + ROWS - 1) / ROWS;
    const index_t line = QUOTIENT(item, vectors);
    const index_t band = QUOTIENT(line, p.size);
    const index_t image = PICKS ? QUOTIENT(band, bands) : 0;
    const index_t at = (item - line * vectors) * LANES;
    const index_t position = line - band * p.size;
    const index_t first = (band - image * bands) * ROWS;
    Taps taps;
    find_taps(&taps, places + p.places_offset, weights + p.weights_offset, &p, position);
    index_t sources[ROWS];
    UNROLLED
    for (int row = 0; row < ROWS; row++) {
        const index_t outer = LESSER(first + row, p.outer_size - 1);
        sources[row] = PICKS ? image * p.outer_length + outer_places[p.outer_places_offset + outer] : outer;
    }
    out_lanes sums[ROWS];
    UNROLLED
    for (int row = 0; row < ROWS; row++) {
        if (first + row < p.outer_size)
            sums[row] = blend(x + p.x_offset + sources[row] * p.length * p.inner + at, &taps);
    }
    out += p.out_offset + ((image * p.outer_size + first) * p.size + position) * p.inner + at;
    UNROLLED
    for (int row = 0; row < ROWS; row++) {
        if (first + row < p.outer_size)
            out_store_lanes(out + row * p.size * p.inner, sums[row]);
    }
}
