// The roundings of quantized arithmetic, on signed integers. A shift is from 1 to BITS - 1.

// x / 2^shift to the nearest integer; a tie goes to the even one.
T shift_to_even(T x, T shift)
{
    const T below = x >> shift;
    const T midpoint = (T)1 << (shift - (T)1);
    const T rest = x & (midpoint | (midpoint - (T)1));
    return rest > midpoint - (below & (T)1) ? below + (T)1 : below;
}

// x / 2^shift to the nearest integer; a tie goes up.
T shift_half_up(T x, T shift)
{
    return (x >> shift) + ((x >> (shift - (T)1)) & (T)1);
}

// x / y towards zero. Division by 0 gives a number past every code, which is positive for 0 / 0.
T divide_towards_zero(T x, T y)
{
    const T quotient = x / (y == (T)0 ? (T)1 : y);
    return y != (T)0 ? quotient : x < (T)0 ? (T)-65536 : (T)65536;
}

// x / y to the nearest integer; a tie goes to the even one. Division by 0 gives a number past
// every code, but 0 / 0 gives 0.
T divide_to_even(T x, T y)
{
    const T size = x < (T)0 ? -x : x;
    const T divisor = y == (T)0 ? (T)1 : y < (T)0 ? -y : y;
    const T below = size / divisor;
    const T twice_rest = (size - below * divisor) * (T)2;
    const T nearest = twice_rest + (below & (T)1) > divisor ? below + (T)1 : below;
    const T quotient = (y == (T)0) & (x != (T)0) ? (T)65536 : nearest;
    return (x ^ y) < (T)0 ? -quotient : quotient;
}
