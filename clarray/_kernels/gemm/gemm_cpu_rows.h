// A row of a's private block. Its margin takes the spare lanes of the last vector, and keeps the
// rows of a strip out of one another's cache sets.
typedef packed_value PackedRow[TILE_DEPTH + 16 * STEP];
typedef struct __attribute__((packed, may_alias)) { packed_lanes all; } LooseLanes;
// The STEP elements of a row that one multiply-add takes.
typedef struct __attribute__((may_alias)) { acc_value all; } Factor;

INLINE void put_lanes(packed_value *at, acc_lanes values)
{
    ((LooseLanes *)at)->all = to_packed(values);
}

INLINE packed_value first_packed(acc_lanes values)
{
    const union { packed_lanes all; packed_value first; } lanes = {to_packed(values)};
    return lanes.first;
}
