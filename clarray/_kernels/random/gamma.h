// Gamma variates, for one lane or several. A lane keeps the first value that it accepts.

// Marsaglia and Tsang's method. It takes a shape below 1 as that shape plus 1.
INLINE T raised_gamma(Stream *stream, T shape)
{
    const T centre = (shape < 1.0 ? fabs(shape) + 1.0 : shape) - 1.0 / 3.0;
    const T spread = 1.0 / (3.0 * sqrt(centre));
    T value = shape;
    MASK pending = centre < INFINITY;
    for (stream->turn = 1; ANY(pending);) {
        const Pair pair = next_pair(stream);
        const T x = normal_from(pair.first);
        const T u = open_from(pair.second);
        const T w = spread * x;
        value = pending ? centre * ((1.0 + w) * (1.0 + w) * (1.0 + w)) : value;
        const MASK outside = w <= -1.0;
        pending &= outside | (u >= 1.0 - 0.0331 * (x * x) * (x * x));
        if (ANY(pending)) {
            const T growth = w * (3.0 + w * (3.0 + w));
            const T height = 0.5 * x * x + centre * (3.0 * quick_log1p(w) - growth);
            pending &= outside | (log(u) >= height);
        }
    }
    return value;
}

// The logarithm of the factor that takes a raised variate back to its shape below 1.
INLINE T log_lowering(Stream *stream, T shape)
{
    stream->turn = 0;
    return shape < 1.0 ? -exponential_from(next_pair(stream).first) / fabs(shape) : (T)0.0;
}

INLINE T sample_gamma(Stream *stream, T shape)
{
    const T value = raised_gamma(stream, shape);
    return ANY(shape < 1.0) ? value * exp(log_lowering(stream, shape)) : value;
}

// The logarithm of a variate, which does not underflow for a tiny shape.
INLINE T sample_log_gamma(Stream *stream, T shape)
{
    const T value = log(raised_gamma(stream, shape));
    return ANY(shape < 1.0) ? value + log_lowering(stream, shape) : value;
}
