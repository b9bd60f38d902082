// What a GPU's team joins at each stage: the peaks, or the totals, of the lines in its vectors.

#define PEAKS 0
#define TOTALS 1
#define RESULTS 2

// How many lines a vector spans, and the one that a lane is in.
#define LINES (ACROSS ? LANES : 1)
#define LINE_OF(lane) (ACROSS ? (lane) : 0)

#define FOR_EACH(index, count) \
    UNROLLED \
    for (int index = 0; index < (count); index++)

typedef struct {
    long each[LINES];
} Tally;

INLINE Tally joined(Tally a, Tally b, int stage)
{
    FOR_EACH(line, LINES)
        a.each[line] = stage == PEAKS ? GREATER(a.each[line], b.each[line]) : a.each[line] + b.each[line];
    return a;
}
