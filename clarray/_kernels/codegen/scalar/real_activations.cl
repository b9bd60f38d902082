// x times a gate between 0 and 1. A closed gate gives 0 even for -inf.
T gated(T x, T gate)
{
    return gate == 0.0 ? (T)-0.0 : x * gate;
}

// (1 + tanh(y)) / 2 is expit(2 y), which keeps its digits for negative y.
T real_tanh_gelu(T x)
{
    return gated(x, real_expit(x * (1.5957691216057308 + 0.071354816272600250 * x * x)));
}
