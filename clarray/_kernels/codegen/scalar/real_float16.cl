// What storing a value as float16 and loading it again would give.
T round_to_float16(T x)
{
    T room;
    STOREHALF(x, 0, (private half *)&room);
    return LOADHALF(0, (private const half *)&room);
}
