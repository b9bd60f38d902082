// Solves in place for each of p.count right-hand sides, given the LU factors of order p.n.
// A work-item takes p.share consecutive ones: many on a CPU, and one on a GPU, where neighbouring
// work-items so take neighbouring columns. The elements of a column lie p.step apart.

INLINE void solve_column(Cursor at, int n, index_t step)
{
    global T *x = at.out;
    for (int i = 0; i < n; i++) {
        const int row = at.pivots[i];
        T value = x[row * step];
        x[row * step] = x[i * step];
        for (int j = 0; j < i; j++)
            value -= product(at.factors[i * n + j], x[j * step]);
        x[i * step] = value;
    }
    for (int i = n - 1; i >= 0; i--) {
        const T pivot = at.factors[i * n + i];
        if (largest_part(pivot) == 0.0)
            atomic_or(at.failed, 1);
        T value = x[i * step];
        for (int j = i + 1; j < n; j++)
            value -= product(at.factors[i * n + j], x[j * step]);
        x[i * step] = quotient(value, pivot);
    }
}

kernel void substitute(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = (index_t)get_global_id(0) * p.share;
    for (index_t column = first; column < LESSER(first + p.share, p.count); column++)
        solve_column(locate(origin, &p, 0, column), p.n, p.step);
}
