// What the kernels for tensor cores share. Their finished sums cross local memory, so that the
// epilogue reads and writes whole rows.

#define SUMS_PITCH (TILE_COLUMNS + 8)
#define ROW_VECTORS (TILE_COLUMNS / LANES)

#define FOR_EACH(index, count) \
    UNROLLED \
    for (int index = 0; index < (count); index++)

#define SPREAD_AT(row) (*(local const acc_lanes *)(sums + (row) * SUMS_PITCH + column))
#define SUMS_AT(row) (CENTRES ? add(SPREAD_AT(row), SPREAD_AT(TILE_ROWS)) : SPREAD_AT(row))

// Puts a warp's sums of the 16 whole rows from `row` on in local memory.
INLINE void spread_rows(local acc_value *memory, acc_value (*sums)[4], uint row)
{
    const uint lane = get_local_id(0) % 32;
    local acc_value *corner = memory + (row + lane / 4) * SUMS_PITCH + lane % 4 * 2;
    FOR_EACH(each, TILE_COLUMNS / 2)
        corner[each / 2 % 2 * 8 * SUMS_PITCH + each / 4 * 8 + each % 2] = sums[each / 4][each % 4];
}
