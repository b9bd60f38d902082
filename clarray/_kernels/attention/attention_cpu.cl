// A CPU's work-item takes p.share tasks to its form's `attend`, with p.room vectors of `work`.
CPU_KERNEL(attention)
{
    const Cursor origin = ORIGIN;
    ROLLED
    for (index_t number = group * p.share; number < LESSER((group + 1) * p.share, p.count); number++) {
        const Task task = find_task(origin, &p, number);
        attend(&task, &p, (global acc_lanes *)origin.work + group * p.room);
    }
}
