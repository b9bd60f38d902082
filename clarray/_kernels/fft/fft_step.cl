// The steps before and after the passes of a transform of p.length points; `Step` describes them.
// Each makes every element of `out`, (sheets, p.rows, p.columns) in C order, from one line of `x`.
// Both arrays are addressed by parts: p.x_parts and p.out_parts are 1 if real, and 2 if complex.

// A line goes on with zeros past its end.
INLINE T element(global const PART *line, index_t row, const Params *p)
{
    if (row >= p->x_rows)
        return (T)(0.0);
    global const PART *at = line + row * p->x_strides[1];
    const T value = p->x_parts == 2 ? *(global const T *)at : (T)(at[0], 0.0);
    return p->conjugates ? conjugate(value) : value;
}

// The spectrum of a real signal is real at both of its ends, whatever the line holds there.
INLINE T spectrum_element(global const PART *line, index_t row, const Params *p)
{
    const T value = element(line, row, p);
    return (T)(value.x, row == 0 || 2 * row == p->length ? 0.0 : value.y);
}

// exp(-pi i row^2 / length), with the angle reduced exactly.
INLINE T chirp(global const T *roots, index_t row, const Params *p)
{
    return root(roots, (index_t)((ulong)row * (ulong)row % (2 * (ulong)p->length)), p);
}

INLINE T make(global const PART *line, global const T *roots, index_t row, const Params *p)
{
    const index_t middle = p->length / 2;
    switch (p->step) {
    case MIRROR: {
        const T value = spectrum_element(line, LESSER(row, p->length - row), p);
        return row > middle ? conjugate(value) : value;
    }
    case PAIR:
        return (T)(element(line, 2 * row, p).x, element(line, 2 * row + 1, p).x);
    case UNPAIR: {
        const T pair = element(line, row / 2, p);
        return row % 2 ? pair.yx : pair;
    }
    case UNTANGLE: {
        global const T *points = (global const T *)line;
        const index_t step = p->x_strides[1] / 2;
        const T own = points[(row < middle ? row : 0) * step];
        const T opposite = points[(row > 0 ? middle - row : 0) * step];
        return untangled(own, opposite, root(roots, row, p));
    }
    case TANGLE: {
        const T a = spectrum_element(line, row, p);
        const T b = conjugate(spectrum_element(line, middle - row, p));
        return a + b - times(conjugate(root(roots, row, p)), times_minus_i(a - b));
    }
    case CHIRP:
        return row < p->length ? times(element(line, row, p), chirp(roots, row, p)) : (T)(0.0);
    case FILTER: {
        const index_t distance = LESSER(row, p->rows - row);
        return distance < p->length ? conjugate(chirp(roots, distance, p)) : (T)(0.0);
    }
    default:
        return element(line, row, p);
    }
}

// A work-item takes p.share consecutive elements: many on a CPU, and one on a GPU.
kernel void fft_step(
    global const PART *x, global const T *roots, global PART *out, const Params p, const T factor)
{
    const index_t first = (index_t)get_global_id(0) * p.share;
    const index_t rows = QUOTIENT(first, p.columns);
    index_t column = first - rows * p.columns;
    index_t sheet = QUOTIENT(rows, p.rows);
    index_t row = rows - sheet * p.rows;
    x += p.x_offset * p.x_parts;
    out += p.out_offset * p.out_parts;
    ROLLED
    for (index_t next = first; next < LESSER(first + p.share, p.count); next++) {
        global const PART *line = x + sheet * p.x_strides[0] + column * p.x_strides[2];
        const T value = make(line, roots + p.roots_offset, row, &p) * factor;
        if (p.out_parts == 2)
            ((global T *)out)[next] = value;
        else
            out[next] = value.x;
        if (++column < p.columns)
            continue;
        column = 0;
        if (++row < p.rows)
            continue;
        row = 0;
        sheet++;
    }
}
