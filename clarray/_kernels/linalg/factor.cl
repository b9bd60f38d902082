// LU or, if CHOLESKY, Cholesky factorization in place of p.count matrices of order p.n, in C order.
// A CPU work-item takes p.share matrices in turn. On a GPU a team of p.team neighbouring work-items
// takes one matrix, and its members share out the columns of each row.

#if CPU
#define MEMBERS 1
#define SYNCHRONIZE()
#else
#define MEMBERS ((int)p->team)
#define SYNCHRONIZE() barrier(CLK_GLOBAL_MEM_FENCE)
#endif

// The indices from `first` up to `end` that fall to this member.
#define FOR_OWN(index, first, end) \
    for (int index = (first) + member; index < (end); index += MEMBERS)

#if CHOLESKY

// Turns the upper triangle into U, where A = U^H U, and clears the rest. Sets the one `status` if
// A is not positive definite.
INLINE void factor(global T *a, global int *status, int n, int member, const Params *p)
{
    for (int k = 0; k < p->n; k++) {
        const PART square = k < n ? real_part(a[k * n + k]) : 1.0;
        const PART root = sqrt(square);
        SYNCHRONIZE();
        if (square <= 0.0)
            atomic_or(status, 1);
        FOR_OWN(j, 0, n)
            a[k * n + j] = j > k ? a[k * n + j] / root : from_real(j == k ? root : 0.0);
        SYNCHRONIZE();
        for (int i = k + 1; i < n; i++) {
            const T multiplier = conjugate(a[k * n + i]);
            FOR_OWN(j, i, n)
                a[i * n + j] -= product(multiplier, a[k * n + j]);
        }
        SYNCHRONIZE();
    }
}

#else

// A NaN wins, so that it reaches the result.
INLINE int pivot_row(global const T *a, int n, int k)
{
    int row = k;
    PART best = 0.0;
    for (int i = k; i < n; i++) {
        const PART size = pivot_size(a[i * n + k]);
        if (size > best || size != size) {
            best = size;
            row = i;
        }
    }
    return row;
}

// Leaves U on and above the diagonal and L, whose diagonal is ones, below. Step k swaps row k with
// row `status[k]`. A singular matrix gets a zero on the diagonal.
INLINE void factor(global T *a, global int *status, int n, int member, const Params *p)
{
    for (int k = 0; k < p->n; k++) {
        const int row = pivot_row(a, n, k);
        const T pivot = k < n ? a[row * n + k] : (T)(0.0);
        const int end = largest_part(pivot) == 0.0 ? 0 : n;
        SYNCHRONIZE();
        if (member == 0 && k < n)
            status[k] = row;
        FOR_OWN(j, 0, end) {
            const T held = a[k * n + j];
            a[k * n + j] = a[row * n + j];
            a[row * n + j] = held;
        }
        SYNCHRONIZE();
        FOR_OWN(i, k + 1, end)
            a[i * n + k] = quotient(a[i * n + k], pivot);
        SYNCHRONIZE();
        for (int i = k + 1; i < end; i++) {
            const T multiplier = a[i * n + k];
            FOR_OWN(j, k + 1, n)
                a[i * n + j] -= product(multiplier, a[k * n + j]);
        }
        SYNCHRONIZE();
    }
}

#endif

INLINE void factor_matrix(
    global T *a, global int *status, index_t matrix, int n, int member, const Params *p)
{
    a += p->a_offset + matrix * n * n;
    status += p->status_offset + (CHOLESKY ? 0 : matrix * n);
    factor(a, status, n, member, p);
}

kernel void factor_matrices(global T *a, global int *status, const Params p)
{
#if CPU
    const index_t first = get_group_id(0) * p.share;
    for (index_t matrix = first; matrix < LESSER(first + p.share, p.count); matrix++)
        factor_matrix(a, status, matrix, p.n, 0, &p);
#else
    // A team past the last matrix keeps the barriers company with a matrix of order 0.
    const index_t item = get_global_id(0);
    const index_t matrix = QUOTIENT(item, p.team);
    factor_matrix(a, status, matrix, matrix < p.count ? p.n : 0, item - matrix * p.team, &p);
#endif
}
