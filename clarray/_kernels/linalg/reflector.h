// LAPACK's Householder reflector I - tau v v^H, whose conjugate transpose leaves of a column only a
// real beta at its head. The column is scaled so that its squares cannot overflow.

// Below this, what is left of a column is far less than its rounding errors.
#if BITS == 32
#define LEAST_SQUARE 0x1p-100f
#else
#define LEAST_SQUARE 0x1p-900
#endif

typedef struct {
    T tau;
    // What turns the column into v.
    T scale;
    PART beta;
} Reflector;

INLINE Reflector reflector_of(T head, PART other_squares)
{
    const PART squares = squared_modulus(head) + other_squares;
    const bool is_done = other_squares == 0.0 && largest_part(head - conjugate(head)) == 0.0;
    Reflector found = {(T)(0.0), (T)(0.0), real_part(head)};
    if (!(is_done || squares < LEAST_SQUARE)) {
        found.beta = -copysign(sqrt(squares), real_part(head));
        found.tau = (from_real(found.beta) - head) / found.beta;
        found.scale = quotient(from_real(1.0), head - from_real(found.beta));
    }
    return found;
}
