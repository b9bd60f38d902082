// Integer arithmetic with NumPy's results where C's are undefined. Vector code evaluates both arms
// of a choice, so a division is made safe by its divisor and never by a branch.

T wrapping_add(T x, T y)
{
    return convert_T(convert_WRAPPING(x) + convert_WRAPPING(y));
}

T wrapping_subtract(T x, T y)
{
    return convert_T(convert_WRAPPING(x) - convert_WRAPPING(y));
}

T wrapping_multiply(T x, T y)
{
    return convert_T(convert_WRAPPING(x) * convert_WRAPPING(y));
}

T unsigned_divide(T x, T y)
{
    const T quotient = x / (y == (T)0 ? (T)1 : y);
    return y == (T)0 ? (T)0 : quotient;
}

T unsigned_remainder(T x, T y)
{
    return x % (y == (T)0 ? (T)1 : y);
}

// Dividing by 0 traps, and so does dividing the most negative integer by -1.
T safe_divisor(T y)
{
    return (y == (T)0) | (y == (T)-1) ? (T)1 : y;
}

T signed_floor_divide(T x, T y)
{
    const T divisor = safe_divisor(y);
    const T truncated = x / divisor;
    const T rest = x - truncated * divisor;
    const T floored = truncated - ((rest != (T)0) & ((rest ^ y) < (T)0) ? (T)1 : (T)0);
    const T quotient = y == (T)-1 ? wrapping_subtract((T)0, x) : floored;
    return y == (T)0 ? (T)0 : quotient;
}

T signed_remainder(T x, T y)
{
    const T rest = x % safe_divisor(y);
    return rest + ((rest != (T)0) & ((rest ^ y) < (T)0) ? y : (T)0);
}

// A negative exponent gives the true power rounded towards zero.
T integer_power(T x, T y)
{
    T power = (T)1;
    T square = x;
    for (T bits = y < (T)0 ? y & (T)1 : y; ANY(bits != (T)0); bits >>= (T)1) {
        power = (bits & (T)1) != (T)0 ? wrapping_multiply(power, square) : power;
        square = wrapping_multiply(square, square);
    }
    return (y < (T)0) & (x != (T)1) & (x != (T)-1) ? (T)0 : power;
}

// OpenCL takes a count modulo the width; NumPy shifts everything out.
T shift_left(T x, T y)
{
    const T shifted = convert_T(convert_WRAPPING(x) << convert_WRAPPING(y));
    return (y < (T)0) | (y >= (T)BITS) ? (T)0 : shifted;
}

T shift_right(T x, T y)
{
    const T sign_bits = x < (T)0 ? (T)-1 : (T)0;
    return (y < (T)0) | (y >= (T)BITS) ? sign_bits : x >> y;
}
