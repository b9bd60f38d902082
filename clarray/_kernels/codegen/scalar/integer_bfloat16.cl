// A 64-bit integer that float32 holds exactly, and that rounds to the same bfloat16 as x does.
// The low bits go, and the next one is set if any of them was.
T cut_for_bfloat16(T x)
{
    const T size = x < (T)0 ? ~x : x;
    const T dropped = size >> 52 != (T)0 ? (T)42 : size >> 38 != (T)0 ? (T)28 : (T)14;
    const T low = size >> 24 != (T)0 ? ((T)1 << dropped) - (T)1 : (T)0;
    return (x | ((x & low) + low)) & ~low;
}
