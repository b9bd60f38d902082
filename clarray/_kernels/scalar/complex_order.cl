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
