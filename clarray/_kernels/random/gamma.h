// Gamma variates, for one lane or several. A lane keeps the first value that it accepts.

// What Marsaglia and Tsang's method needs of a shape. It takes one below 1 as that shape plus 1.
typedef struct {
    T shape, centre, spread;
} Gamma;

INLINE Gamma gamma_of(T shape)
{
    const T centre = (shape < 1.0 ? fabs(shape) + 1.0 : shape) - 1.0 / 3.0;
    const Gamma found = {shape, centre, 1.0 / (3.0 * sqrt(centre))};
    return found;
}

// Gives the lanes that are `pending` a candidate, and returns those that reject it.
INLINE MASK try_gamma(Stream *stream, Gamma gamma, MASK pending, T *value)
{
    const Pair pair = next_pair(stream);
    const T x = normal_from(pair.first);
    const T u = open_from(pair.second);
    const T w = gamma.spread * x;
    *value = pending ? gamma.centre * ((1.0 + w) * (1.0 + w) * (1.0 + w)) : *value;
    const MASK outside = w <= -1.0;
    pending &= outside | (u >= 1.0 - 0.0331 * (x * x) * (x * x));
    if (ANY(pending)) {
        const T growth = w * (3.0 + w * (3.0 + w));
        const T height = 0.5 * x * x + gamma.centre * (3.0 * quick_log1p(w) - growth);
        pending &= outside | (log(u) >= height);
    }
    return pending;
}

// The logarithm of the factor that takes a raised variate back to its shape below 1.
INLINE T log_lowering(Stream *stream, T shape)
{
    stream->turn = 0;
    return shape < 1.0 ? -exponential_from(next_pair(stream).first) / fabs(shape) : (T)0.0;
}

// The variate or, if LOGARITHMIC, its logarithm, which does not underflow for a tiny shape.
INLINE T lowered(Stream *stream, T raised, T shape)
{
    if (LOGARITHMIC)
        return ANY(shape < 1.0) ? log(raised) + log_lowering(stream, shape) : log(raised);
    return ANY(shape < 1.0) ? raised * exp(log_lowering(stream, shape)) : raised;
}

INLINE T sample_gamma(Stream *stream, T shape)
{
    const Gamma gamma = gamma_of(shape);
    T value = shape;
    MASK pending = gamma.centre < INFINITY;
    for (stream->turn = 1; ANY(pending);)
        pending = try_gamma(stream, gamma, pending, &value);
    return lowered(stream, value, shape);
}
