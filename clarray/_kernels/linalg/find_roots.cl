// The roots of a merge's secular equation 1 + sum(weight^2 / (pole - root)) = 0 (see merge.h).
// There is one after each pole. A work-item finds one or, if TOGETHER, a work-group does.
//
// Distances are from the root's nearest pole, in the direction of the root. Each step fits the
// equation with that pole and the next one ahead, and solves the fit. A bracket guards it. After
// FITTED_STEPS the bits of the bracket are only halved, so BITS more steps always end it.

#define FITTED_STEPS 30

// What `terms_at` adds up. All are times the distance, or its square, so that none can overflow.
enum { BEHIND, AHEAD, BEHIND_SLOPE, AHEAD_SLOPE };

INLINE Sums terms_at(
    global const T *poles, global const T *weights, index_t count, T nearest, T way, T distance,
    local Sums *shared)
{
    const int member = TOGETHER ? get_local_id(0) : 0;
    Sums sums = no_sums();
    for (index_t i = member; i < count; i += TOGETHER ? GROUP : 1) {
        const T to_pole = way * distance_to(poles[i], nearest);
        const T ratio = distance / (to_pole - distance), term = weights[i] * weights[i] * ratio;
        sums.each[BEHIND] += to_pole < 0.0 ? term : 0.0;
        sums.each[AHEAD] += to_pole > 0.0 ? term : 0.0;
        sums.each[BEHIND_SLOPE] += to_pole < 0.0 ? term * ratio : 0.0;
        sums.each[AHEAD_SLOPE] += to_pole > 0.0 ? term * ratio : 0.0;
    }
#if TOGETHER
    sums = join_sums(sums, shared, member, GROUP, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return sums;
}

// By what the distance must be multiplied to solve a fit with this value and these two slopes.
// `ratio` is the distance over what is left of the gap.
INLINE T fitted_factor(T value, T near_slope, T far_slope, T ratio)
{
    const T a = far_slope - ratio * (value + near_slope), c = near_slope * (1.0 + ratio);
    const T b = (1.0 + ratio) * value + near_slope * (1.0 + 2.0 * ratio) - far_slope;
    const T root = sqrt(fabs(b * b + 4.0 * a * c));
    return b > 0.0 ? 2.0 * c / (b + root) : (root - b) / (2.0 * a);
}

WHOLE_GROUP
kernel void find_roots(OPERANDS)
{
    local Sums shared[TOGETHER ? join_sums_room : 1];
    const index_t task = TOGETHER ? get_group_id(0) : get_global_id(0);
    TAKE_UP(LESSER(task, p.count - 1));
    const index_t own = merge.own, count = POLE_COUNT;
    const bool has_root = task < p.count && own < count, is_last = own + 1 >= count;
    const T pole = has_root ? POLES[own] : 0.0, weight = has_root ? WEIGHTS[own] : 0.0;
    const T gap = is_last ? INFINITY : distance_to(POLES[own + 1], pole);

    // The last root is within the square of z's norm of its pole.
    T low = LEAST_NORMAL, high = is_last ? 8.0 : 0.5 * gap, distance = is_last ? 1.0 : high;
    T nearest = pole, square = weight * weight, way = 1.0, last_value = 0.0;
    // Whether the poles behind are fitted with the nearest, or with those ahead.
    bool lumps_behind = true, is_done = !has_root || count == 1;
    ROLLED
    for (int step = 0; !is_done; step++) {
        const Sums terms = terms_at(POLES, WEIGHTS, count, nearest, way, distance, shared);
        const T value = way * distance - square + terms.each[BEHIND] + terms.each[AHEAD];
        const T size = distance + square - terms.each[BEHIND] + terms.each[AHEAD];
        if (step == 0 && !is_last && value < 0.0) {
            nearest = POLES[own + 1];
            square = WEIGHTS[own + 1] * WEIGHTS[own + 1];
            way = -1.0;
        } else {
            low = value < 0.0 ? distance : low;
            high = value < 0.0 ? high : distance;
            const T progress = last_value == 0.0 ? 0.0 : value / distance / last_value;
            lumps_behind ^= progress > 0.1;
            last_value = value / distance;
            const T behind = terms.each[BEHIND_SLOPE];
            const T near_slope = square + (lumps_behind ? behind : 0.0);
            const T far_slope = terms.each[AHEAD_SLOPE] + (lumps_behind ? 0.0 : behind);
            const T ratio = distance / (gap - distance);
            const T fitted = distance * fitted_factor(value, near_slope, far_slope, ratio);
            const MASK width = as_MASK(high) - as_MASK(low);
            is_done = fabs(value) <= 4.0 * ROUNDING * size || width <= 1
                      || step > FITTED_STEPS + BITS;
            const bool has_stalled = fabs(fitted - distance) <= 2.0 * ROUNDING * distance;
            if (fitted > low && fitted < high && step < FITTED_STEPS)
                distance = fitted;
            else if (has_stalled && fabs(value) < 0x1p-12f * size)
                is_done = true;
            else if (!is_done)
                distance = as_T(as_MASK(low) + width / 2);
        }
    }
    if (has_root && (!TOGETHER || get_local_id(0) == 0)) {
        const T offset = count == 1 ? square : way * distance;
        NEAREST[own] = nearest;
        OFFSETS[own] = offset;
        const T singular = count == 1 ? fabs(weight) : sqrt(nearest * nearest + offset);
        FOUND[own] = SINGULAR ? singular : nearest + offset;
    }
}
