// Counts with a mean below 10, for one lane or several. A lane keeps the first count that it finds.

// Counts through the probabilities, each (base - slope * k) / (k + 1) times the one before. A draw
// that rounding leaves beyond them all is made again.
INLINE COUNTS invert_counts(Stream *stream, T first, T base, T slope, T most)
{
    T found = -1.0;
    while (ANY(found < 0.0)) {
        T left = open_from(next_pair(stream).first);
        T chance = first;
        for (LANE count = 0.0; count <= 100.0 && ANY((found < 0.0) & (count <= most)); count += 1.0) {
            found = (found < 0.0) & (count <= most) & !(left > chance) ? (T)count : found;
            left -= chance;
            chance *= (base - slope * count) * (1.0 / (count + 1.0));
        }
    }
    return convert_COUNTS(found);
}

INLINE COUNTS sample_few_events(Stream *stream, T mean)
{
    return invert_counts(stream, exp(-mean), mean, (T)0.0, (T)100.0);
}

// The mean that has to be small is that of the rarer outcome.
INLINE COUNTS sample_few_successes(Stream *stream, COUNTS trials, T chance)
{
    const T most = convert_T(trials);
    const T rarer = fmin(chance, 1.0 - chance);
    const T odds = rarer / (1.0 - rarer);
    const COUNTS rare = invert_counts(stream, exp(most * quick_log1p(-rarer)), odds * most, odds, most);
    return convert_COUNTS(chance > 0.5) != (COUNTS)0 ? trials - rare : rare;
}
