// A row of a's private block. Its margin takes the spare lanes of the last vector, and keeps the
// rows of a strip out of one another's cache sets.
typedef acc_value PackedRow[TILE_DEPTH + 16];
typedef struct __attribute__((packed)) { acc_lanes all; } LooseLanes;

INLINE void put_lanes(acc_value *at, acc_lanes values)
{
    ((LooseLanes *)at)->all = values;
}
