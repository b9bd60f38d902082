// Complex functions. T is a pair of PART: the real part is .x and the imaginary part is .y.

T complex_multiply(T x, T y)
{
    return (T)(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x);
}

// Smith's method: scaling by the larger part of the divisor avoids overflow in its square.
T complex_divide(T x, T y)
{
    if (y.x == 0.0 && y.y == 0.0)
        return x / fabs(y.x);
    if (fabs(y.x) >= fabs(y.y)) {
        const PART ratio = y.y / y.x;
        return (T)(x.x + x.y * ratio, x.y - x.x * ratio) / (y.x + y.y * ratio);
    }
    const PART ratio = y.x / y.y;
    return (T)(x.x * ratio + x.y, x.y * ratio - x.x) / (y.y + y.x * ratio);
}

// Small whole exponents go by squaring, which keeps 1j ** 2 exact.
T complex_power(T x, T y)
{
    if (y.y == 0.0 && y.x == trunc(y.x) && fabs(y.x) < 100.0) {
        T power = (T)(1.0, 0.0);
        T square = x;
        for (int bits = (int)fabs(y.x); bits; bits >>= 1) {
            if (bits & 1)
                power = complex_multiply(power, square);
            square = complex_multiply(square, square);
        }
        return y.x < 0.0 ? complex_divide((T)(1.0, 0.0), power) : power;
    }
    if (x.x == 0.0 && x.y == 0.0)
        return y.x > 0.0 ? (T)0.0 : (T)NAN;
    const T exponent = complex_multiply(y, (T)(log(hypot(x.x, x.y)), atan2(x.y, x.x)));
    return exp(exponent.x) * (T)(cos(exponent.y), sin(exponent.y));
}

// NumPy orders by real part, then by imaginary part.
int complex_less(T x, T y)
{
    return (x.x < y.x && x.y == x.y && y.y == y.y) || (x.x == y.x && x.y < y.y);
}

int complex_less_equal(T x, T y)
{
    return complex_less(x, y) || all(x == y);
}

T complex_square(T x)
{
    return complex_multiply(x, x);
}

T complex_sign(T x)
{
    return all(x == 0.0) ? (T)0.0 : x / hypot(x.x, x.y);
}
