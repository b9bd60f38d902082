// Reading points, and forward transforms of a few private ones, in place and in natural order.

// With p.paired, `x` is an array of reals that is read in pairs, and its offset counts those reals.
// With p.is_real, they are read one by one.
INLINE T point_at(global const T *x, index_t index, bool is_real, const Params *p)
{
    if (is_real)
        return (T)(((global const PART *)x + p->x_offset)[index], 0.0);
    return (x + (p->x_offset >> p->paired))[index];
}

// Values at opposite angles share their products. `circle` has the `radix` roots of unity.
INLINE void odd_points(T *v, int radix, const T *circle)
{
    T sums[7];
    T differences[7];
    const T first = v[0];
    UNROLLED
    for (int pair = 0; pair < radix / 2; pair++) {
        sums[pair] = v[pair + 1] + v[radix - 1 - pair];
        differences[pair] = v[pair + 1] - v[radix - 1 - pair];
        v[0] += sums[pair];
    }
    UNROLLED
    for (int k = 1; k <= radix / 2; k++) {
        T even = first;
        T odd = (T)(0.0);
        UNROLLED
        for (int pair = 0; pair < radix / 2; pair++) {
            const T w = circle[k * (pair + 1) % radix];
            even += w.x * sums[pair];
            odd += w.y * differences[pair];
        }
        v[k] = even - times_minus_i(odd);
        v[radix - k] = even + times_minus_i(odd);
    }
}

#define SIXTEENTH ((T)(0.92387953251128675613, -0.38268343236508977173))
#define THREE_SIXTEENTHS ((T)(0.38268343236508977173, -0.92387953251128675613))

INLINE T times_eighth(T a)
{
    return (a + times_minus_i(a)) * 0.70710678118654752440;
}

INLINE void two_points(T a, T b, T *out, int step)
{
    out[0] = a + b;
    out[step] = a - b;
}

INLINE void four_points(T a, T b, T c, T d, T *out, int step)
{
    two_points(a + c, b + d, out, 2 * step);
    two_points(a - c, times_minus_i(b - d), out + step, 2 * step);
}

INLINE void eight_points(T *v)
{
    T u[8];
    four_points(v[0], v[2], v[4], v[6], u, 1);
    four_points(v[1], v[3], v[5], v[7], u + 4, 1);
    two_points(u[0], u[4], v, 4);
    two_points(u[1], times_eighth(u[5]), v + 1, 4);
    two_points(u[2], times_minus_i(u[6]), v + 2, 4);
    two_points(u[3], times_minus_i(times_eighth(u[7])), v + 3, 4);
}

INLINE void sixteen_points(T *v)
{
    T u[16];
    UNROLLED
    for (int row = 0; row < 4; row++)
        four_points(v[row], v[row + 4], v[row + 8], v[row + 12], u + 4 * row, 1);
    u[5] = times(u[5], SIXTEENTH);
    u[6] = times_eighth(u[6]);
    u[7] = times(u[7], THREE_SIXTEENTHS);
    u[9] = times_eighth(u[9]);
    u[10] = times_minus_i(u[10]);
    u[11] = times_minus_i(times_eighth(u[11]));
    u[13] = times(u[13], THREE_SIXTEENTHS);
    u[14] = times_minus_i(times_eighth(u[14]));
    u[15] = times(u[15], -SIXTEENTH);
    UNROLLED
    for (int column = 0; column < 4; column++)
        four_points(u[column], u[column + 4], u[column + 8], u[column + 12], v + column, 4);
}

// `radix` is known at build time. Only an odd one needs `circle`.
INLINE void butterfly(T *v, int radix, const T *circle)
{
    if (radix % 2)
        odd_points(v, radix, circle);
    else if (radix == 2)
        two_points(v[0], v[1], v, 1);
    else if (radix == 4)
        four_points(v[0], v[1], v[2], v[3], v, 1);
    else if (radix == 8)
        eight_points(v);
    else
        sixteen_points(v);
}
