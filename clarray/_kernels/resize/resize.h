// A pass resamples the third axis of a dense (images, p.outer_length, p.length, p.inner) array.
// Position i of p.size is the sum, over TAPS taps, of weights[tap * p.size + i] times position
// places[tap * p.size + i]. With one tap it is a copy.
//
// If PICKS, the second axis is resampled too, to p.outer_size, by the single taps in outer_places.

#define PARAMETERS \
    global const x_t *x, global const places_t *places, global const weights_t *weights, \
    global const places_t *outer_places, global out_t *out, const Params p

#if TAPS == 1
#define ADD_TAP(sum, weight, value) (value)
#else
#define ADD_TAP(sum, weight, value) (tap == 0 ? (weight) * (value) : (sum) + (weight) * (value))
#endif

// The lines along the inner axis that one position mixes.
typedef struct UNPADDED {
    index_t starts[TAPS];
    weights_value shares[TAPS];
} Taps;

INLINE void find_taps(Taps *taps, global const places_t *places, global const weights_t *weights,
                      const Params *p, index_t position)
{
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        taps->starts[tap] = places[tap * p->size + position] * p->inner;
        taps->shares[tap] = TAPS > 1 ? weights[tap * p->size + position] : 1;
    }
}

INLINE out_lanes blend(global const x_t *x, const Taps *taps)
{
    out_lanes sum = 0;
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++)
        sum = ADD_TAP(sum, taps->shares[tap], x_load_lanes(x + taps->starts[tap]));
    return sum;
}
