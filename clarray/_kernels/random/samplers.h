// Samplers that draw until they accept. Every loop ends, whatever its parameters are.

// From `low` to `last`, wrapping. It gives the same integers as draw.cl.
INLINE ulong sample_integers(Stream *stream, ulong low, ulong last)
{
    const ulong span = last - low + 1;
    const bool is_second = stream->block & 1;
    stream->block /= 2;
    for (;;) {
        const Pair pair = next_pair(stream);
        const ulong word = is_second ? pair.second : pair.first;
        if (span == 0)
            return low + word;
        if (word * span >= span || word * span >= (0 - span) % span)
            return low + mul_hi(word, span);
    }
}

// The logarithm of the Poisson probability of `count`, which is `mean + gap`. The gap comes apart,
// because it would be lost in the rounding of a large count.
static T log_poisson(T count, T mean, T gap)
{
    if (count < 8.0) {
        T factorial = 1.0;
        for (T factor = 2.0; factor <= count; factor += 1.0)
            factorial *= factor;
        return count * log(mean) - mean - log(factorial);
    }
    const T deviance = count * quick_log1p(gap / mean) - gap;
    return -deviance - 0.5 * log(6.2831853071795865 * count) - stirling_rest(count);
}

// From a mean of 10, Hormann's transformed rejection. A mean past int64 gives its largest value.
INLINE long sample_poisson(Stream *stream, T mean)
{
    if (!(mean >= 10.0))
        return sample_few_events(stream, mean);
    if (mean > 9.223372006484771e18 || mean >= 0x1p63f)
        return LONG_MAX;
    const T whole = floor(mean);
    const T b = 0.931 + 2.53 * sqrt(mean);
    const T a = 0.02483 * b - 0.059;
    for (;;) {
        const Pair pair = next_pair(stream);
        const T u = open_from(pair.first) - 0.5;
        const T v = open_from(pair.second);
        const T edge = 0.5 - fabs(u);
        const T step = floor((2.0 * a / edge + b) * u + (mean - whole + 0.43));
        if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2.0))
            return (long)whole + (long)step;
        if (whole + step < 0.0 || (edge < 0.013 && v > edge))
            continue;
        const T height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
        if (log(height) <= log_poisson(whole + step, mean, step - (mean - whole)))
            return add_sat((long)whole, (long)step);
    }
}

// Up to a constant, the logarithm of the binomial probability of floor(mean) + step.
INLINE T log_binomial(long trials, T mean, T step)
{
    const T whole = floor(mean);
    const T gap = step - (mean - whole);
    const T failures = (T)(trials - (long)whole) - step;
    return log_poisson(whole + step, mean, gap) + log_poisson(failures, (T)trials - mean, -gap);
}

// The same two methods as for Poisson's distribution, for a chance of at most a half.
INLINE long rare_successes(Stream *stream, long trials, T chance)
{
    const T mean = (T)trials * chance;
    if (!(mean >= 10.0))
        return sample_few_successes(stream, trials, chance);
    const T whole = floor(mean);
    const T deviation = sqrt(mean * (1.0 - chance));
    const T b = 1.15 + 2.53 * deviation;
    const T a = 0.0248 * b + 0.01 * chance - 0.0873;
    for (;;) {
        const Pair pair = next_pair(stream);
        const T u = open_from(pair.first) - 0.5;
        const T v = open_from(pair.second);
        const T edge = 0.5 - fabs(u);
        const T step = floor((2.0 * a / edge + b) * u + (mean - whole + 0.5));
        if (whole + step < 0.0 || step > (T)(trials - (long)whole))
            continue;
        if (edge >= 0.07 && v <= 0.92 - 4.2 / b)
            return (long)whole + (long)step;
        const T height = v * (2.83 + 5.1 / b) * deviation / (a / (edge * edge) + b);
        const T peak = log_binomial(trials, mean, floor(mean - whole + chance));
        if (log(height) <= log_binomial(trials, mean, step) - peak)
            return (long)whole + (long)step;
    }
}

INLINE long sample_binomial(Stream *stream, long trials, T chance)
{
    if (trials <= 0 || !(chance > 0.0))
        return 0;
    if (chance >= 1.0)
        return trials;
    const long rare = rare_successes(stream, trials, fmin(chance, 1.0 - chance));
    return chance > 0.5 ? trials - rare : rare;
}

// Up to a constant, the logarithm of the chance of `count` good items among those taken. Each cell
// of the two-by-two table counts as a Poisson variate about its mean.
INLINE T log_hypergeometric(long good, long bad, long taken, long count)
{
    const T share = (T)taken / (T)(good + bad);
    const T rest = (T)(good + bad - taken) / (T)(good + bad);
    const T gap = (T)(count * (good + bad) - good * taken) / (T)(good + bad);
    T sum = log_poisson(count, good * share, gap);
    sum += log_poisson(good - count, good * rest, -gap);
    sum += log_poisson(taken - count, bad * share, -gap);
    return sum + log_poisson(bad - taken + count, bad * rest, gap);
}

// What Stadlober's ratio of uniforms needs. `good` and `bad` are below 10^9, so the products fit.
typedef struct {
    long good, bad, taken, least, most, whole;
    T centre, width, peak;
} Urn;

INLINE Urn urn_of(long good, long bad, long taken)
{
    Urn urn = {good, bad, taken, GREATER(taken - bad, 0), LESSER(taken, good), 0, 0.0, 0.0, 0.0};
    if (urn.least >= urn.most)
        return urn;
    const long total = good + bad;
    const T mixture = (T)(good * bad) / (T)(total * total);
    const T variance = mixture * (T)(taken * (total - taken)) / (T)(total - 1);
    urn.whole = good * taken / total;
    urn.centre = (T)(good * taken % total) / (T)total + 0.5;
    urn.width = 1.7155277699214135 * sqrt(variance + 0.5) + 0.8989161620588988;
    urn.peak = log_hypergeometric(good, bad, taken, (taken + 1) * (good + 1) / (total + 2));
    return urn;
}

INLINE T urn_height(const Urn *urn, long count)
{
    return log_hypergeometric(urn->good, urn->bad, urn->taken, count) - urn->peak;
}

// Returns a count that is accepted if its height is at least `level`, or else -1.
INLINE long urn_candidate(Stream *stream, const Urn *urn, T *level)
{
    const Pair pair = next_pair(stream);
    const T u = open_from(pair.first);
    const T step = floor(urn->centre + urn->width * (open_from(pair.second) - 0.5) / u);
    const long count = fabs(step) > 4.0e9 ? -1 : urn->whole + (long)step;
    *level = 2.0 * log(u);
    return count < urn->least || count > urn->most ? -1 : count;
}

INLINE long sample_hypergeometric(Stream *stream, long good, long bad, long taken)
{
    const Urn urn = urn_of(good, bad, taken);
    while (urn.least < urn.most) {
        T level;
        const long count = urn_candidate(stream, &urn, &level);
        if (count >= 0 && level <= urn_height(&urn, count))
            return count;
    }
    return urn.least;
}

// Devroye's rejection from a Pareto variate, cut off at 2^63. The exponent is above 1.
INLINE long sample_zipf(Stream *stream, T exponent)
{
    const T power = exponent - 1.0;
    if (!(power > 0.0 && power < 64.0))
        return 1;
    const T reach = -expm1(-43.668272375276554 * power);
    const T first = -expm1(-0.69314718055994531 * power);
    for (;;) {
        const Pair pair = next_pair(stream);
        const T x = floor(exp(-quick_log1p(-reach * open_from(pair.first)) / power));
        const T mass = -expm1(-power * quick_log1p(1.0 / x));
        if (x < 0x1p63f && open_from(pair.second) * x * mass <= first)
            return (long)x;
    }
}

// An angle about 0. Best and Fisher's wrapped Cauchy envelope, in terms of the tangent of half the
// angle, which keeps its digits at any concentration.
INLINE T sample_vonmises(Stream *stream, T kappa)
{
    if (!(kappa < 1.0e30))
        return normal_from(next_pair(stream).first) / sqrt(kappa);
    // The envelope is 1 / (r - cos(angle)), and `lift` is kappa * (r - 1).
    const T lift = 0.5 + 0.25 / (hypot(kappa, (T)0.5) + kappa);
    const T spread = sqrt(lift / (lift + 2.0 * kappa));
    for (;;) {
        const Pair pair = next_pair(stream);
        const T turn = 3.1415926535897932 * (open_from(pair.first) - 0.5);
        const T tangent = spread * tan(turn);
        const T y = lift + 2.0 * kappa * (tangent * tangent / (1.0 + tangent * tangent));
        if (!(open_from(pair.second) > y * exp(1.0 - y)))
            return 2.0 * atan(tangent);
    }
}
