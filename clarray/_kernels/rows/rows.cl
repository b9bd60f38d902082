// Runs the generated STATEMENTS on each row of a nest, or on each part of one if there are no folds.

#if CPU

// A work-item takes one row after another, and holds values for later sweeps in its cache.
CPU_KERNEL(rows)
{
    const Cursor origin = ORIGIN;
    FOR_EACH_TASK(number) {
        const Task task = find_task(origin, &p, number);
        for (index_t index = 0; index < task.lines; index++) {
            const Seat seat = {advance(task.line, &p, 1, index), task.first, task.end};
            STATEMENTS
        }
    }
    FINISH_STORES();
}

#else

#define LOCAL_ARRAY(name) local name##_value name##_shared[name##_join_room];

// A team takes one row, and holds values for later sweeps in its registers.
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void rows(OPERANDS)
{
    FOLDS(LOCAL_ARRAY)
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);
    {
        // Values are named after their arrays and scalars, so they need a scope of their own.
        STATEMENTS
    }
}

#endif
