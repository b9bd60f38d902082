// The steps of a merge (see merge.h) before and after its roots are found, in their order.

// In a merge's units, values are under 2, and the square of z's norm is under 8.
#define NEGLIGIBLE (2.0 * ROUNDING)

// An entry of this merge's part of a matrix, and one of the old vectors, which start as ones.
#define MERGING(name, side, row, column) \
    ENTRY(name, (side) * p.n + merge.first + (row), merge.first + (column))
#define OLD(side, row, column) (p.half_size == 1 ? 1.0 : MERGING(vectors, side, row, column))

// The value of a block of one. A tridiagonal matrix is torn at each entry beside its diagonal.
INLINE T leaf_value(global const T *band, index_t i)
{
    const T before = i ? fabs(band[2 * i - 1]) : 0.0;
    return SINGULAR ? 0.0 : band[2 * i] - before - fabs(band[2 * i + 1]);
}

// A work-item sorts the columns of one merge into slots. A column deflates if its weight is
// negligible, or if its value is so near the next that a rotation can hand that the weight.
kernel void deflate(OPERANDS)
{
    if (get_global_id(0) >= p.count)
        return;
    const index_t matrix = QUOTIENT(get_global_id(0), p.merges), middle = p.half_size;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    const Merge merge = merge_around((get_global_id(0) - matrix * p.merges) * 2 * middle, &p);
    const index_t size = merge.size, early_size = LESSER(middle, size);
    const bool is_pair = size > middle;
    for (index_t i = 0; middle == 1 && i < size; i++)
        VALUES[i] = leaf_value(at.band, merge.first + i);

    global const T *tie = at.band + 2 * (merge.first + early_size - 1);
    const T beside = is_pair ? tie[1] : 0.0, diagonal = is_pair && SINGULAR ? tie[0] : 0.0;
    T largest = fmax(fabs(beside), fabs(diagonal));
    largest = fmax(largest, fmax(fabs(VALUES[0]), fabs(VALUES[early_size - 1])));
    largest = fmax(largest, fmax(fabs(VALUES[is_pair ? middle : 0]), fabs(VALUES[size - 1])));
    const T unit = ldexp((T)1.0, ilogb(fmax(largest, LEAST_NORMAL / ROUNDING)));
    const T per_unit = 1.0 / unit;
    const T root = SINGULAR ? 1.0 : sqrt(fabs(beside) * per_unit);
    const T early_factor = SINGULAR ? diagonal * per_unit : root;
    const T late_factor = SINGULAR ? beside * per_unit : copysign(root, beside);

    index_t early = 0, late = early_size, poles = 0, last_free = size - 1, rotations = 0;
    // The latest pole, which may yet deflate.
    index_t held = -1;
    T held_value = 0.0, held_weight = 0.0;
    for (index_t step = 0; step < size; step++) {
        bool is_early = late == size || (early < early_size && VALUES[early] <= VALUES[late]);
        is_early = SINGULAR && is_pair && step < 2 ? step == 0 : is_early;
        const index_t column = is_early ? early++ : late++;
        const T value = VALUES[column] * per_unit;
        const T weight = is_early ? early_factor * OLD(0, early_size - 1, column)
                                  : late_factor * OLD(0, middle, column);
        // The zero of the row that ties the halves is always a pole.
        const bool is_tie = SINGULAR && is_pair && step == 0;
        const bool joins_tie = SINGULAR && held == 0;
        const T gap = value - held_value, squares = weight * weight + held_weight * held_weight;
        const T dropped = joins_tie ? gap * squares : fabs(gap * weight * held_weight);
        if (!is_tie && fabs(weight) * root <= NEGLIGIBLE) {
            FOUND[last_free] = value;
            SOURCES[last_free--] = column;
        } else if (held >= 0 && dropped <= NEGLIGIBLE * squares) {
            const T given = joins_tie ? weight : held_weight;
            const T own = joins_tie ? held_weight : weight;
            const T total = copysign(sqrt(squares), own), sine = given / total;
            COSINES[rotations] = own / total;
            SINES[rotations] = sine;
            GIVERS[rotations] = SOURCES[last_free] = joins_tie ? column : held;
            TAKERS[rotations++] = held = joins_tie ? held : column;
            FOUND[last_free--] = joins_tie ? value * (own / total) : held_value + sine * sine * gap;
            held_value = joins_tie ? 0.0 : fmax(value - sine * sine * gap, held_value);
            held_weight = total;
        } else {
            held = column;
            held_value = value;
            held_weight = weight;
            poles++;
        }
        if (held >= 0) {
            POLES[poles - 1] = held_value;
            WEIGHTS[poles - 1] = held_weight;
            SOURCES[poles - 1] = held;
        }
    }
    if (SINGULAR && poles > 1 && fabs(WEIGHTS[0]) < NEGLIGIBLE)
        WEIGHTS[0] = NEGLIGIBLE;
    UNIT = unit;
    POLE_COUNT = poles;
    ROTATION_COUNT = rotations;
}

// A work-item replaces one weight by that for which the roots that were found are exact. This is
// Gu and Eisenstat's way to keep the vectors orthogonal. No factor but the first exceeds 1.
kernel void reweigh(OPERANDS)
{
    if (get_global_id(0) >= p.count)
        return;
    TAKE_UP((index_t)get_global_id(0));
    const index_t last = POLE_COUNT - 1;
    if (merge.own > last || last == 0)
        return;
    const T pole = POLES[merge.own];
    T square = OFFSETS[last] - distance_to(pole, NEAREST[last]);
    for (index_t i = 0; i < last; i++) {
        const T to_root = OFFSETS[i] - distance_to(pole, NEAREST[i]);
        square *= to_root / distance_to(POLES[i + (i >= merge.own)], pole);
    }
    WEIGHTS[merge.own] = copysign(sqrt(fabs(square)), WEIGHTS[merge.own]);
}

// An entry of a root's vector, not yet normalised, and scaled so that squares stay in range.
INLINE T vector_entry(T pole, T weight, T nearest, T offset, T per_value, bool is_left)
{
    const T entry = weight * (offset / (distance_to(pole, nearest) - offset));
    return !is_left ? entry : (pole == 0.0 ? -offset : entry * pole) * per_value;
}

// A work-item writes one slot's column of `mixing`, for one side, at the rank of its value.
kernel void find_mixing(OPERANDS)
{
    if (get_global_id(0) >= p.count)
        return;
    const index_t one_side = p.count >> SINGULAR;
    const bool is_left = get_global_id(0) >= one_side;
    TAKE_UP((index_t)get_global_id(0) - is_left * one_side);
    const index_t own = merge.own, poles = POLE_COUNT;
    const T value = FOUND[own];
    // Of equals the later slot comes first, as the zero of a bidiagonal block must.
    index_t rank = 0;
    for (index_t i = 0; i < merge.size; i++)
        rank += FOUND[i] < value || (FOUND[i] == value && i > own);
    if (!is_left)
        VALUES[rank] = value * UNIT;

    global T *column = &MERGING(mixing, is_left, 0, rank);
    const index_t solved = own < poles && poles > 1 ? poles : 0;
    const T nearest = solved ? NEAREST[own] : 0.0, offset = solved ? OFFSETS[own] : 0.0;
    const T per_value = solved && is_left ? 1.0 / value : 0.0;
#define UNNORMALISED(i) vector_entry(POLES[i], WEIGHTS[i], nearest, offset, per_value, is_left)
    T squares = 0.0, lost = 0.0;
    for (index_t i = 0; i < solved; i++) {
        // Kahan's sum, since one of the terms is often far larger than the rest.
        const T entry = UNNORMALISED(i), term = entry * entry - lost, total = squares + term;
        lost = (total - squares) - term;
        squares = total;
    }
    const T factor = solved ? 1.0 / sqrt(squares) : 0.0;
    const T one = is_left && own < poles ? copysign((T)1.0, WEIGHTS[0]) : 1.0;
    for (index_t i = 0; i < merge.size; i++) {
        const T entry = i < solved ? UNNORMALISED(i) * factor : i == own ? one : 0.0;
        column[SOURCES[i] * p.mixing_down] = entry;
    }

    for (index_t i = ROTATION_COUNT - 1; i >= 0; i--) {
        // A rotation into the tie leaves the left vectors alone.
        if (is_left && TAKERS[i] == 0)
            break;
        global T *giver = column + GIVERS[i] * p.mixing_down;
        global T *taker = column + TAKERS[i] * p.mixing_down;
        const T from = *giver, to = *taker;
        *giver = COSINES[i] * from + SINES[i] * to;
        *taker = COSINES[i] * to - SINES[i] * from;
    }
}

// For blocks too small for a product: a work-item finds one entry of the `merged` vectors.
kernel void blend(OPERANDS)
{
    if (get_global_id(0) >= p.count)
        return;
    const index_t line = QUOTIENT(get_global_id(0), 2 * p.half_size);
    const index_t column = get_global_id(0) - line * 2 * p.half_size, side = line & SINGULAR;
    TAKE_UP(line >> SINGULAR);
    if (column >= merge.size)
        return;
    const index_t start = merge.own & -p.half_size;
    T sum = 0.0;
    for (index_t i = start; i < LESSER(start + p.half_size, merge.size); i++)
        sum = accumulated(OLD(side, merge.own, i), MERGING(mixing, side, i, column), sum);
    MERGING(merged, side, merge.own, column) = sum;
}
