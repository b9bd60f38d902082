// The plain way to sum, for any dtype and any CPU: one place of the depth at a step.

#define STEP 1
#define RUN LANES
#define packed_zero ((packed_value)(0))
#define multiply_step multiply_add

typedef acc_lanes Run;

INLINE Run read_run(global const a_t *from, const Params *p)
{
    return a_convert(a_load_lanes(from));
}

INLINE acc_lanes join_step(const b_lanes *rows, const Params *p)
{
    return b_convert(rows[0]);
}

INLINE acc_lanes read_steps(global const b_t *from, const Params *p)
{
    return b_convert(b_load_lanes(from));
}
