// What the products share: out = epilogue(x @ w.T), where x is padded as the rows of w are.

// The axes of the nest. Only x, out and the epilogue's arrays move along them.
#define COLUMNS 0
#define ROWS 1

INLINE void store_sums(Cursor origin, const Params *p, index_t row, index_t column, sum_lanes sums)
{
    const Cursor at = advance(advance(origin, p, ROWS, row), p, COLUMNS, column);
    const index_t left = p->shape[COLUMNS] - column;
    out_scatter(at.out, p->out_strides[COLUMNS], left, epilogue(at, p, COLUMNS, left, sums));
}
