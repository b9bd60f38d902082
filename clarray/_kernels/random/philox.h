// Philox 4x32-10, and the numbers that come straight from one 64-bit word of it.
//
// A counter is (block, turn, call), of 48, 16 and 64 bits from the lowest up. T holds one real number
// for each word of WORDS, and BLOCKS holds one counter or several.

#define LOW_HALF 0xffffffffUL

typedef struct { BLOCKS first, second; } Pair;

// Each 32-bit value is the low half of a ulong, whose high half is ignored: a CPU's vector product
// of that form gives both halves of the result at once.
INLINE Pair philox(ulong key, ulong call, ulong turn, BLOCKS block)
{
    BLOCKS x0 = block;
    BLOCKS x1 = (block >> 32) | (turn << 16);
    BLOCKS x2 = (BLOCKS)call;
    BLOCKS x3 = (BLOCKS)(call >> 32);
    UNROLLED
    for (ulong step = 0; step < 10; step++) {
        const BLOCKS left = (x0 & LOW_HALF) * 0xD2511F53UL;
        const BLOCKS right = (x2 & LOW_HALF) * 0xCD9E8D57UL;
        x0 = (right >> 32) ^ (x1 ^ (key + step * 0x9E3779B9UL));
        x1 = right;
        x2 = (left >> 32) ^ (x3 ^ ((key >> 32) + step * 0xBB67AE85UL));
        x3 = left;
    }
    const Pair pair = {(x0 & LOW_HALF) | (x1 << 32), (x2 & LOW_HALF) | (x3 << 32)};
    return pair;
}

// The draws of one element, or of one in each lane.
typedef struct { BLOCKS block; ulong key, call, turn; } Stream;

INLINE Pair next_pair(Stream *stream)
{
    return philox(stream->key, stream->call, stream->turn++, stream->block);
}

// In [0, 1): the top 53 or 24 bits, exactly.
INLINE T uniform_from(WORDS word)
{
#if BITS == 64
    const T last = as_T(((WORDS)0 - ((word >> 11) & 1UL)) & 0x3CA0000000000000UL);
    return (as_T((word >> 12) | 0x3FF0000000000000UL) - 1.0) + last;
#else
    return convert_T(convert_MASK(word >> 40)) * 0x1p-24f;
#endif
}

// In (0, 1), and never below 2^-53 or 2^-49. The lowest bit of the word plays no part.
INLINE T open_from(WORDS word)
{
#if BITS == 64
    return as_T((word >> 12) | 0x3FF0000000000000UL) - 0x1.fffffffffffffp-1;
#else
    const T fine = (convert_T(convert_MASK((word >> 16) & 0xffffffUL)) + 0.5) * 0x1p-48f;
    return fmin(uniform_from(word) + fine, (T)0x1.fffffep-1f);
#endif
}

INLINE T exponential_from(WORDS word)
{
    return -log(open_from(word));
}

// The size whose two tails hold a uniform share, with the lowest bit for a sign.
INLINE T normal_from(WORDS word)
{
    const T tails = open_from(word);
    const T size = 1.4142135623730950 * inverse_erf(1.0 - tails, tails * (2.0 - tails));
    return convert_MASK(word & 1UL) != (MASK)0 ? -size : size;
}
