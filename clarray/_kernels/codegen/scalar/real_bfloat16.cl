// A bfloat16 is the upper half of a float32's bits, so all of this is done on those.

// What storing a value as bfloat16 and loading it again would give. Ties go to the even neighbour.
T round_to_bfloat16(T x)
{
    const WRAPPING bits = as_WRAPPING(x);
    const WRAPPING rounded = x == x ? bits + 0x7FFF + (bits >> 16 & 1) : bits | 0x400000;
    return as_T(rounded >> 16 << 16);
}

// The neighbour of x, in the direction of y.
T next_bfloat16(T x, T y)
{
    const MASK step = (y > x) == (x > 0.0) ? (MASK)0x10000 : (MASK)-0x10000;
    const T next = x == 0.0 ? copysign(as_T((MASK)0x10000), y) : as_T(as_MASK(x) + step);
    return (x != x) | (y != y) ? x + y : x == y ? y : next;
}

T bfloat16_spacing(T x)
{
    return next_bfloat16(x, copysign((T)INFINITY, x)) - x;
}
