// The order of sorted complex numbers: by real part, then by imaginary part, except that those
// with a NaN come last: first in the imaginary part, then in the real part, then in both.

int complex_sorts_before(T x, T y)
{
    const int x_nans = 2 * (x.x != x.x) + (x.y != x.y);
    const int y_nans = 2 * (y.x != y.x) + (y.y != y.y);
    if (x_nans != y_nans)
        return x_nans < y_nans;
    return x.x < y.x || (!(x.x > y.x) && x.y < y.y);
}

// In these two, a number with a NaN in either part wins.

T complex_maximum(T x, T y)
{
    return any(x != x) || complex_less_equal(y, x) ? x : y;
}

T complex_minimum(T x, T y)
{
    return any(x != x) || complex_less_equal(x, y) ? x : y;
}
