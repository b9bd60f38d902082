// The values of p.count rows: those that `ids` lists if there is one, or else those from p.first on.
// p.pieces work-groups make PANEL rows, and their work-items (one, on a CPU) take turns at the steps.

INLINE float8 codes_of_step(global const uint *words)
{
#if BITS == 4
    const uint8 fields = (uint8)words[0] >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
#else
    const uint8 both = (uint8)((uint4)words[0], (uint4)words[PANEL]);
    const uint8 fields = both >> (uint8)(0, 8, 16, 24, 0, 8, 16, 24);
#endif
    return convert_float8(as_int8(fields & TOP_CODE));
}

kernel void unpack_blocks(global const uint *words, global const scales_t *scales,
                          global const zero_points_t *zero_points,
#if HAS_IDS
                          global const long *ids,
#endif
                          global out_t *out, const Params p)
{
    const index_t band = QUOTIENT(get_group_id(0), p.pieces);
    const index_t top = band * PANEL;
    const index_t first = (get_group_id(0) - band * p.pieces) * GROUP + get_local_id(0);
    const index_t rows = LESSER(p.count - top, PANEL);
    const index_t steps_in_group = p.runs_in_group * (RUN / STEP);
    for (index_t turn = first; turn < rows * p.runs * (RUN / STEP); turn += p.pieces * GROUP) {
        const index_t step = QUOTIENT(turn, rows);
        const index_t line = top + turn - step * rows;
        const index_t group = QUOTIENT(step, steps_in_group);
        const index_t within = (step - group * steps_in_group) * STEP;
        const index_t column = group * p.group_size + within;
        const index_t count = LESSER(p.group_size - within, p.columns - column);
        if (count <= 0)
            continue;
#if HAS_IDS
        // Under `compile`, a bad index is reported only later.
        const index_t row = clamp(ids[p.ids_offset + line], 0L, (long)p.rows - 1);
#else
        const index_t row = p.first + line;
#endif
        const index_t panel = QUOTIENT(row, PANEL);
        const index_t lane = row - panel * PANEL;
        const index_t word = place_of_run(&p, panel, 0) + step * (STEP / WORD_CODES * PANEL) + lane;
        const index_t place = place_of_group(&p, panel, group) + lane;
        const float zero_point = zero_points[p.zero_points_offset + place];
        const float scale = scales_load(scales + p.scales_offset + place);
        const float8 values = (codes_of_step(words + p.words_offset + word) - zero_point) * scale;
        out_scatter(out + p.out_offset + line * p.columns + column, 1, count, values);
    }
}
