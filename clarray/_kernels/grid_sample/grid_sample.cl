// Reads images of RANK axes at the points of a dense grid. A point's value is a weighted sum of the
// corners around it, TAPS along each axis. Whatever its coordinates, a corner's offset is that of a
// pixel, and one that lies outside is dropped after it is loaded.
//
// A task is a block of POINTS points of one image, whose corners are found together. Each of the
// p.team members of its team takes every p.team-th vector of the channels. Vectors run along the
// channels or, if GATHERS, along the block. A work-item has p.share of the p.count members.

#define CORNERS (TAPS * (RANK > 1 ? TAPS : 1) * (RANK > 2 ? TAPS : 1))
// Unrolled, the many corners of a CPU's vectors would take seconds to build.
#if POINTS > 1 && CORNERS * (GATHERS ? POINTS : 1) > 32
#define EACH_CORNER ROLLED for (int corner = 0; corner < CORNERS; corner++)
#else
#define EACH_CORNER UNROLLED for (int corner = 0; corner < CORNERS; corner++)
#endif
#if POINTS > 1
#define LANE_OF(type, vector, lane) ((private const type *)&(vector))[lane]
#else
#define LANE_OF(type, vector, lane) (vector)
#endif

// A pixel for each point of a block. `is_kept` has all its bits set, or none.
typedef struct UNPADDED {
    real_lanes weight;
    real_mask is_kept;
    place_lanes offset;
} Tap;

// Brings a position into an axis, unless the padding is zeros. NaN stays NaN.
INLINE real_lanes folded(real_lanes at, real_value last, const Params *p)
{
    if (p->padding == ZEROS)
        return at;
    const real_value edge = p->aligns_corners ? 0 : -0.5f;
    const real_value period = 2 * (last - 2 * edge);
    if (p->padding == REFLECTION && period > 0)
        at = edge + fabs(at - edge - period * rint((at - edge) / period));
    at = at < 0 ? (real_lanes)0 : at;
    return at > last ? (real_lanes)last : at;
}

// The weight of a tap, where the point is `past` the last whole position.
INLINE real_lanes weight_of(int tap, real_lanes past)
{
    if (TAPS < 4)
        return tap ? past : 1 - past;
    const real_value slope = CUBIC_SLOPE;
    const real_lanes near = tap < 2 ? past : 1 - past;
    if (tap == 0 || tap == 3)
        return slope * near * (near - 1) * (near - 1);
    return ((slope + 2) * near - (slope + 3)) * near * near + 1;
}

INLINE void find_taps(Tap *taps, real_lanes coordinate, index_t size, index_t stride, const Params *p)
{
    const real_value last = size - 1;
    const real_lanes twice = (coordinate + 1) * (p->aligns_corners ? last : (real_value)size);
    const real_lanes unfolded = (p->aligns_corners ? twice : twice - 1) * 0.5f;
    const real_lanes at = TAPS < 4 ? folded(unfolded, last, p) : unfolded;
    const real_lanes whole = TAPS == 1 ? rint(at) : floor(at);
    const real_mask keeps_nan = p->padding == ZEROS ? 0 : -1;
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        const real_lanes position = TAPS < 4 ? whole + tap : folded(whole + (tap - 1), last, p);
        const real_mask is_inside = (position >= 0) & (position <= last);
        const real_lanes safe = is_inside ? position : (real_lanes)0;
        taps[tap].weight = weight_of(tap, at - whole);
        taps[tap].is_kept = is_inside ? (real_mask)-1 : position == position ? (real_mask)0 : keeps_nan;
        // As a real, `last` may have been rounded up.
        taps[tap].offset = min(place_of(safe), (place_lanes)(size - 1)) * (place_value)stride;
    }
}

INLINE void find_corners(Tap *corners, global const grid_t *points, index_t count, const Params *p)
{
    Tap taps[RANK][TAPS];
    UNROLLED
    for (int axis = 0; axis < RANK; axis++) {
        const real_lanes coordinate = grid_gather(points + (RANK - 1 - axis), RANK, count);
        find_taps(taps[axis], coordinate, p->sizes[axis], p->strides[axis], p);
    }
    EACH_CORNER {
        real_lanes weight = 1;
        real_mask is_kept = -1;
        place_lanes offset = 0;
        UNROLLED
        for (int axis = 0; axis < RANK; axis++) {
            const int tap = corner >> (TAPS / 2 * (RANK - 1 - axis)) & (TAPS - 1);
            weight *= taps[axis][tap].weight;
            is_kept &= taps[axis][tap].is_kept;
            offset += taps[axis][tap].offset;
        }
        corners[corner].weight = is_kept ? weight : (real_lanes)0;
        corners[corner].is_kept = is_kept;
        corners[corner].offset = offset;
    }
}

INLINE out_lanes add_corner(out_lanes sum, out_lanes weight, out_mask is_kept, out_lanes pixel)
{
    const out_lanes kept = AS_LANES(AS_MASK(pixel) & is_kept);
    return TAPS == 1 ? kept : sum + weight * kept;
}

#if GATHERS

INLINE void sample(global const x_t *x, global out_t *out, const Tap *corners, index_t count,
                   index_t member, const Params *p)
{
    ROLLED
    for (index_t channel = member; channel < p->channels; channel += p->team) {
        global const x_t *plane = x + channel * p->channel_stride;
        out_lanes sum = 0;
        EACH_CORNER {
            const Tap *tap = corners + corner;
            union { x_bits all; x_t each[LANES]; } pixels;
            UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                pixels.each[lane] = plane[LANE_OF(place_value, tap->offset, lane)];
            sum = add_corner(sum, tap->weight, tap->is_kept, x_widen(pixels.all));
        }
        out_scatter(out + channel * p->out_channel_stride, p->out_point_stride, count, sum);
    }
}

#else

INLINE void sample(global const x_t *x, global out_t *out, const Tap *corners, index_t count,
                   index_t member, const Params *p)
{
    ROLLED
    for (int point = 0; point < (POINTS > 1 ? count : 1); point++, out += p->out_point_stride) {
        ROLLED
        for (index_t next = member * LANES; next < p->channels; next += p->team * LANES) {
            // A CPU's last vector may overlap the one before.
            const index_t channel = POINTS > 1 ? LESSER(next, p->channels - LANES) : next;
            global const x_t *plane = x + channel * (LANES > 1 ? 1 : p->channel_stride);
            out_lanes sum = 0;
            EACH_CORNER {
                const Tap *tap = corners + corner;
                const out_lanes weight = LANE_OF(real_value, tap->weight, point);
                const out_mask is_kept = LANE_OF(one_mask, tap->is_kept, point);
                const place_value offset = LANE_OF(place_value, tap->offset, point);
                sum = add_corner(sum, weight, is_kept, x_load_lanes(plane + offset));
            }
            out_store_lanes(out + channel * (LANES > 1 ? 1 : p->out_channel_stride), sum);
        }
    }
}

#endif

kernel void grid_sample(global const x_t *x, global const grid_t *grid, global out_t *out, const Params p)
{
    const index_t blocks = (p.points + POINTS - 1) / POINTS;
    const index_t first = get_global_id(0) * p.share;
    const index_t end = LESSER(first + (POINTS > 1 ? p.share : 1), p.count);
    // Neighbouring work-items write neighbouring elements: of one point, or of one channel.
    const bool teams_are_together = p.out_channel_stride == 1;
    const index_t inner = teams_are_together ? p.team : p.tasks;
    for (index_t item = first; item < end; item++) {
        const index_t outer = QUOTIENT(item, inner);
        const index_t task = teams_are_together ? outer : item - outer * inner;
        const index_t member = teams_are_together ? item - outer * inner : outer;
        const index_t image = QUOTIENT(task, blocks);
        const index_t point = (task - image * blocks) * POINTS;
        const index_t count = LESSER(p.points - point, POINTS);
        Tap corners[CORNERS];
        find_corners(corners, grid + p.grid_offset + (image * p.points + point) * RANK, count, &p);
        sample(x + p.x_offset + image * p.image_stride,
               out + p.out_offset + image * p.points * p.channels + point * p.out_point_stride,
               corners, count, member, &p);
    }
}
