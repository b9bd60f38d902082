// Joins the records that the parts of the keys have left, in their order. A work-item takes p.share
// vectors of the result.

// A GPU would wait for each record in turn.
#if HOST_CODE
#define FOR_EACH_PART for (index_t part = 0; part < p.parts; part++)
#else
#define FOR_EACH_PART _Pragma("unroll 8") for (index_t part = 0; part < p.parts; part++)
#endif

kernel void attention_join(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t vectors = (p.value_width + LANES - 1) / LANES;
    const index_t pitch = p.value_width + 2;
    const index_t first = get_global_id(0) * p.share;
    for (index_t number = first; number < LESSER(first + p.share, p.count); number++) {
        const index_t line = QUOTIENT(number, vectors);
        const index_t column = (number - line * vectors) * LANES;
        const index_t head_number = QUOTIENT(line, p.rows);
        const index_t row = line - head_number * p.rows;
        const Cursor head = locate(origin, &p, FIRST_HEAD_AXIS, head_number);
        global const partial_t *records = find_record(head, &p, head_number, row);

        acc_value peak = -INFINITY;
        FOR_EACH_PART
            peak = LARGER(records[part * pitch + p.value_width], peak);
        acc_lanes sum = 0;
        acc_lanes totals = 0;
        FOR_EACH_PART {
            global const partial_t *record = records + part * pitch;
            const acc_lanes weight = weigh((acc_lanes)(record[p.value_width]), (acc_lanes)(peak));
            sum += weight * record[p.value_width + 1];
            totals += weight * partial_gather(record + column, 1, p.value_width - column);
        }
        const acc_lanes results = sum == 0 ? (acc_lanes)(0) : totals / sum;
        out_scatter(find_row(head, &p, row).out + column, 1, p.value_width - column, results);
    }
}
