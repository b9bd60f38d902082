// Sorts move elements as plain bits, and compare them by an unsigned key that is worked out on the
// way. So one program serves every dtype of a width, in both directions.

#define SIGN ((Bits)1 << (WIDTH - 1))
#define LAST_KEY ((Bits)~(Bits)0)

// Negating the bits of a negative float reverses their order, and gives -0 the key of +0.
// NaN comes last in either direction.
INLINE Bits key_of(Bits bits, const Params *p)
{
    const Bits negative = -((bits >> (WIDTH - 1)) & (Bits)p->is_real);
    const Bits key = (bits ^ (negative | (p->is_signed ? SIGN : 0))) - negative;
    const Bits is_nan = (bits & (SIGN - 1)) > (p->is_real ? INFINITY_BITS : LAST_KEY);
    return (key ^ (p->descending ? LAST_KEY : 0)) | -is_nan;
}
