// The rescaling of quantized sums of products, on int64. A real number travels as one integer, a
// `pair` of a multiplier M and a shift k, as M * 4096 + k + 2048; it stands for M / 2^k.

T pair_multiplier(T pair)
{
    return pair >> 12;
}

T pair_shift(T pair)
{
    return (pair & (T)4095) - (T)2048;
}

// The pair for the exact product of fraction * 2^(exponent - 53), where the fraction has 53 bits,
// and the float32 with the given bits. M has 31 bits; for a NaN or a subnormal number it is 0.
T scaled_pair(T bits, T fraction, T exponent)
{
    const T biased = (bits >> 23) & (T)255;
    const T digits = (bits & (T)0x7fffff) | (T)0x800000;
    const T leading = (fraction >> 24) * digits + ((fraction & (T)0xffffff) * digits >> 24);
    const T is_long = leading >> 52;
    const T rounded = shift_half_up(leading, (T)21 + is_long);
    const T carry = rounded >> 31;
    const T size = (biased == (T)0) | ((bits & (T)0x7fffffff) > (T)0x7f800000) ? (T)0 : rounded >> carry;
    // An infinity is taken for a number past any quotient of scales.
    const T shift = (T)158 - exponent - (biased == (T)255 ? (T)1000 : biased) - is_long - carry;
    return (bits < (T)0 ? -size : size) * (T)4096 + shift + (T)2048;
}

// Brings the shift within 1 to `longest`. Below that, any sum but 0 saturates all the same; above
// it, every sum rounds to 0.
T usable_pair(T pair, T longest)
{
    const T shift = pair_shift(pair);
    return shift > longest ? (T)2049 : shift < (T)1 ? pair - shift + (T)1 : pair;
}

// The int32 that is nearest to the float32 with the given bits over `unit`, a pair; a tie goes to
// the even one. NaN gives 0.
T count_units(T bits, T unit)
{
    const T biased = (bits >> 23) & (T)255;
    const T digits = (bits & (T)0x7fffff) | (T)0x800000;
    const T shift = biased - (T)150 + pair_shift(unit);
    const T size = digits << clamp(shift, (T)0, (T)39);
    const T count = divide_to_even(bits < (T)0 ? -size : size, pair_multiplier(unit));
    const T is_nothing = (biased == (T)0) | ((bits & (T)0x7fffffff) > (T)0x7f800000);
    return is_nothing != (T)0 ? (T)0 : clamp(count, (T)INT_MIN, (T)INT_MAX);
}

// A real bias joins a channel's sums, whose ratio is `pair`, in one of two ways. It is rounded to
// `count` steps of the sums if those fit an int32 and are no coarser than the result's. If not, it is
// a term of its own; `bias` is its pair, in steps of the result.
MASK joins_as_steps(T pair, T count)
{
    const T size = convert_T(abs(pair_multiplier(pair)));
    const MASK is_fine = (size != (T)0) & (size <= (T)1 << clamp(pair_shift(pair), (T)0, (T)31));
    return is_fine & (count > (T)INT_MIN) & (count < (T)INT_MAX);
}

// x / 2^shift to the nearest integer, where x has up to 61 bits. A negative shift counts as 0.
T coarsened(T x, T shift)
{
    return shift_half_up(x * (T)2, clamp(shift, (T)0, (T)62) + (T)1);
}

// The pair of the sums, at a shift where the bias has at most 61 bits.
T pair_beside_bias(T pair, T bias, T count)
{
    // A ratio above both 2^29 and four times the bias may be lowered: any sum but 0 still saturates.
    const T lowered = max(pair_shift(pair), min(pair_shift(bias) - (T)3, (T)1));
    const T longest = pair_shift(bias) + (T)30;
    const T shift = pair_multiplier(pair) == (T)0 ? longest : min(lowered, longest);
    const T multiplier = coarsened(pair_multiplier(pair), pair_shift(pair) - shift);
    const MASK stays = joins_as_steps(pair, count) | (pair_multiplier(bias) == (T)0);
    return stays ? pair : multiplier * (T)4096 + shift + (T)2048;
}

// The bias times 2^shift, at the shift of that pair; or 0 if `usable_pair` finds it too long.
T bias_term(T pair, T bias, T count, T longest)
{
    const T shift = pair_shift(pair_beside_bias(pair, bias, count));
    const T alone = coarsened(pair_multiplier(bias) * (T)0x40000000, pair_shift(bias) + (T)30 - shift);
    const T term = joins_as_steps(pair, count) ? pair_multiplier(pair) * count : alone;
    return shift > longest ? (T)0 : term;
}

// (multiplier * x + other) / 2^shift to the nearest integer, or far past every code, where the
// product has up to 93 bits. A tie goes to the even one, and the shift is from 1 to 94.
T wide_rescale(T x, T multiplier, T other, T shift)
{
    const T low = multiplier * (x & (T)INT_MAX) + other;
    const T high = multiplier * (x >> 31) + (low >> 31);
    const T rest = low & (T)INT_MAX;
    // A long shift needs to know of the low bits only whether any is set.
    const T coarse = rest != (T)0 ? high | (T)1 : high;
    const T fine = clamp(high, (T)-0x40000000, (T)0x40000000) * (T)0x80000000L + rest;
    return shift_to_even(shift > (T)32 ? coarse : fine, shift > (T)32 ? shift - (T)31 : shift);
}
