// Jacobi's method, in local memory, on p.count `given` matrices of p.rows x p.columns. They are not
// wide, and have ORDER rows at most. If HERMITIAN, it reads the lower triangle, and gives the
// rising `values` and their `right` vectors. Otherwise it rotates from both sides, and gives falling
// singular values, `left` vectors, and the conjugates of the right ones. Columns of zeros make a
// matrix square, and no rotation moves them. What is not finite gives NaNs; a NaN sets `failed`.
//
// A matrix has a square TEAM. Each round pairs off the rows and the columns, as in a tournament.
// Members find a rotation for each pair, and then apply those to blocks of 2 x 2. A matrix that is
// done gets no more rotations, so its bits do not depend on how long its group goes on.

#define MOST_SWEEPS 40
#define TEAM (SIDE * SIDE)
#define MATRICES (GROUP / TEAM)
#define PAIRS (ORDER / 2)
// Entries are near 1 at most, and this is far below their rounding errors.
#define NEGLIGIBLE (ROUNDING * ROUNDING)

#if GROUP == 1
#define SYNCHRONIZE()
#else
#define SYNCHRONIZE() barrier(CLK_LOCAL_MEM_FENCE)
#endif
#define FOR_OWN(index, count) for (int index = member; index < (count); index += TEAM)
#define FOR_OWN_ENTRIES(i, rows, j, columns) \
    for (int i = member / SIDE; i < (rows); i += SIDE) \
        for (int j = member % SIDE; j < (columns); j += SIDE)

// The unitary matrix with the rows (cosine, sine) and (-conj(sine), cosine).
typedef struct UNPADDED {
    T sine;
    PART cosine;
    PART is_needed;
} Rotation;

typedef struct {
    T first, second;
} Pair;

INLINE PART larger_or_nan(PART a, PART b)
{
    return a > b || a != a ? a : b;
}

// The row `x` times the rotation.
INLINE Pair turned(Pair x, Rotation by)
{
    const Pair found = {
        minus_product(x.first * by.cosine, x.second, conjugate(by.sine)),
        accumulated(x.first, by.sine, x.second * by.cosine),
    };
    return found;
}

// The rotation's conjugate transpose times a column.
INLINE Pair turned_back(T top, T bottom, Rotation by)
{
    const Pair column = {top, bottom};
    by.sine = conjugate(by.sine);
    return turned(column, by);
}

// The smaller rotation that makes a Hermitian block diagonal, from its corner and its rise.
INLINE Rotation diagonalising(T corner, PART rise)
{
    const PART root = sqrt(rise * rise + 4.0 * squared_modulus(corner));
    const T tangent = corner * (2.0 / (rise + copysign(root, rise)));
    const PART cosine = 1.0 / sqrt(1.0 + squared_modulus(tangent));
    const Rotation found = {tangent * cosine, cosine, 1.0};
    return found;
}

// The rotation whose conjugate transpose moves all of a column, of length about 1, to its head.
INLINE Rotation aligning(T head, T tail)
{
    const PART square = squared_modulus(head), size = sqrt(square);
    const PART per_length = 1.0 / sqrt(square + squared_modulus(tail));
    const T phase = size > NEGLIGIBLE ? head / size : from_real(1.0);
    const Rotation found = {-product(phase, conjugate(tail)) * per_length, size * per_length, 1.0};
    return found;
}

// Finds the rotations that make a block diagonal, or leaves them alone if it nearly is.
INLINE void find_rotations(Pair top, Pair bottom, Rotation *left, Rotation *right)
{
    const PART off = fmax(largest_part(top.second), HERMITIAN ? 0.0 : largest_part(bottom.first));
    const PART first = largest_part(top.first), second = largest_part(bottom.second);
    if (off <= NEGLIGIBLE || off * off <= 0.25 * NEGLIGIBLE * first * second)
        return;
#if HERMITIAN
    *left = *right = diagonalising(top.second, real_part(bottom.second) - real_part(top.first));
#else
    // The right one makes the columns orthogonal, and the left one puts the longer on its axis.
    const PART scale = 1.0 / fmax(off, fmax(first, second));
    Pair upper = {top.first * scale, top.second * scale};
    Pair lower = {bottom.first * scale, bottom.second * scale};
    const T overlap = accumulated(
        conjugate(upper.first), upper.second, product(conjugate(lower.first), lower.second));
    const PART rise = (squared_modulus(upper.second) + squared_modulus(lower.second))
                      - (squared_modulus(upper.first) + squared_modulus(lower.first));
    if (largest_part(overlap) > NEGLIGIBLE)
        *right = diagonalising(overlap, rise);
    upper = turned(upper, *right);
    lower = turned(lower, *right);
    const bool is_first = rise < 0.0;
    *left = aligning(is_first ? upper.first : lower.second, is_first ? lower.first : upper.second);
    left->sine = is_first ? left->sine : -conjugate(left->sine);
#endif
}

// The two indices of a pair in a round, of `rounds` in all. The last index never moves.
INLINE int2 paired(int pair, int round, int rounds)
{
    const int up = round + pair, down = round - pair;
    const int one = up < rounds ? up : up - rounds;
    const int other = pair == 0 ? rounds : down < 0 ? down + rounds : down;
    return (int2)(LESSER(one, other), GREATER(one, other));
}

INLINE Pair pair_in(local const T *row, int2 columns)
{
    const Pair found = {row[columns.x], row[columns.y]};
    return found;
}

INLINE void turn_row(local T *row, int2 columns, Rotation by)
{
    const Pair found = turned(pair_in(row, columns), by);
    row[columns.x] = found.first;
    row[columns.y] = found.second;
}

WHOLE_GROUP
kernel void jacobi(OPERANDS)
{
    // The matrix, its right vectors, and its left ones.
    local T squares[MATRICES][3 - HERMITIAN][ORDER][ORDER + 1];
    local Rotation rotations[MATRICES][2 - HERMITIAN][PAIRS];
    local PART all_sizes[MATRICES][ORDER];
    local int all_ranks[MATRICES][ORDER], busy_sweeps;
    const int member = get_local_id(0) % TEAM, slot = get_local_id(0) / TEAM;
    local T (*a)[ORDER + 1] = squares[slot][0], (*v)[ORDER + 1] = squares[slot][1];
    local T (*u)[ORDER + 1] = squares[slot][2 - HERMITIAN];
    local Rotation *rights = rotations[slot][0], *lefts = rotations[slot][1 - HERMITIAN];
    local PART *sizes = all_sizes[slot];
    local int *ranks = all_ranks[slot];
    const int n = p.rows, columns = p.columns;
    const int pairs = (n + 1) / 2, rounds = 2 * pairs - 1, vector_rows = p.has_vectors ? n : 0;
    const Cursor origin = ORIGIN;

    ROLLED
    for (index_t turn = 0; turn < (CPU ? p.share : 1); turn++) {
        const index_t matrix = (get_group_id(0) * p.share + turn) * MATRICES + slot;
        const bool is_inside = matrix < p.count;
        const Cursor at = locate(origin, &p, 0, is_inside ? matrix : 0);
        FOR_OWN_ENTRIES(i, 2 * pairs, j, 2 * pairs) {
            const bool mirrors = HERMITIAN && j > i;
            T entry = (T)(0.0);
            if (is_inside && i < n && j < columns)
                entry = mirrors ? conjugate(ENTRY(given, j, i)) : ENTRY(given, i, j);
            a[i][j] = HERMITIAN && i == j ? from_real(real_part(entry)) : entry;
            u[i][j] = v[i][j] = from_real(i == j ? 1.0 : 0.0);
        }
        if (get_local_id(0) == 0)
            busy_sweeps = 0;
        SYNCHRONIZE();
        FOR_OWN(i, n) {
            PART size = 0.0;
            for (int j = 0; j < n; j++)
                size = larger_or_nan(size, largest_part(a[i][j]));
            sizes[i] = size;
        }
        SYNCHRONIZE();
        PART largest = 0.0;
        for (int i = 0; i < n; i++)
            largest = larger_or_nan(largest, sizes[i]);
        const bool is_finite = largest < INFINITY;
        const int exponent = is_finite && largest > 0.0 ? ilogb(largest) : 0;
        FOR_OWN_ENTRIES(i, n, j, n)
            a[i][j] = is_finite ? shifted(a[i][j], -exponent) : (T)(0.0);
        if (largest != largest)
            atomic_or(at.failed, 1);
        SYNCHRONIZE();

        bool is_busy = true;
        ROLLED
        for (int sweep = 1; is_busy; sweep++) {
            bool has_rotated = false;
            ROLLED
            for (int round = 0; round < rounds; round++) {
                FOR_OWN(pair, pairs) {
                    const int2 k = paired(pair, round, rounds);
                    Rotation left = {(T)(0.0), 1.0, 0.0}, right = left;
                    find_rotations(pair_in(a[k.x], k), pair_in(a[k.y], k), &left, &right);
                    rights[pair] = right;
                    lefts[pair] = left;
                    has_rotated |= left.is_needed != 0.0;
                }
                SYNCHRONIZE();
                FOR_OWN_ENTRIES(row_pair, pairs, column_pair, pairs) {
                    const int2 i = paired(row_pair, round, rounds);
                    const int2 j = paired(column_pair, round, rounds);
                    const Rotation left = lefts[row_pair], right = rights[column_pair];
                    if (left.is_needed != 0.0 || right.is_needed != 0.0) {
                        const Pair top = turned(pair_in(a[i.x], j), right);
                        const Pair bottom = turned(pair_in(a[i.y], j), right);
                        const Pair first = turned_back(top.first, bottom.first, left);
                        const Pair second = turned_back(top.second, bottom.second, left);
                        a[i.x][j.x] = first.first;
                        a[i.y][j.x] = row_pair == column_pair ? (T)(0.0) : first.second;
                        a[i.x][j.y] = row_pair == column_pair ? (T)(0.0) : second.first;
                        a[i.y][j.y] = second.second;
                    }
                    if (vector_rows && right.is_needed != 0.0) {
                        turn_row(v[2 * row_pair], j, right);
                        turn_row(v[2 * row_pair + 1], j, right);
                    }
                    if (!HERMITIAN && vector_rows && lefts[column_pair].is_needed != 0.0) {
                        turn_row(u[2 * row_pair], j, lefts[column_pair]);
                        turn_row(u[2 * row_pair + 1], j, lefts[column_pair]);
                    }
                }
                SYNCHRONIZE();
            }
#if GROUP == 1
            is_busy = has_rotated && sweep < MOST_SWEEPS;
#else
            if (has_rotated)
                atomic_max(&busy_sweeps, sweep);
            SYNCHRONIZE();
            is_busy = busy_sweeps == sweep && sweep < MOST_SWEEPS;
#endif
        }

        FOR_OWN(i, n)
            sizes[i] = HERMITIAN ? real_part(a[i][i]) : -modulus(a[i][i]);
        SYNCHRONIZE();
        const PART spoiler = is_finite ? 1.0 : NAN;
        FOR_OWN(i, n) {
            int rank = 0;
            for (int j = 0; j < n; j++)
                rank += sizes[j] < sizes[i] || (sizes[j] == sizes[i] && j < i);
            ranks[i] = rank;
            const PART value = ldexp(HERMITIAN ? sizes[i] : -sizes[i], exponent);
            if (is_inside && rank < columns)
                ENTRY(values, rank, 0) = spoiler * value;
        }
        SYNCHRONIZE();
        FOR_OWN_ENTRIES(i, is_inside ? vector_rows : 0, j, n) {
            if (i < columns && j < columns)
                ENTRY(right, i, ranks[j]) = spoiler * (HERMITIAN ? v[i][j] : conjugate(v[i][j]));
            if (!HERMITIAN && ranks[j] < p.left_columns) {
                const T phase = sizes[j] < -LEAST_NORMAL ? a[j][j] / -sizes[j] : from_real(1.0);
                ENTRY(left, i, ranks[j]) = spoiler * product(u[i][j], phase);
            }
        }
    }
}
