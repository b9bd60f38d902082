// The private block of a. How its elements are held is up to gemm_cpu_singles.h, gemm_cpu_pairs.h or
// gemm_cpu_quads.h, one of which has supplied these:
//   packed_zero    what stands for 0 in the block; a macro that may read `p`
//   Run, read_run  RUN neighbours in a, as the block holds them
//   join_step      a vector of factors of b, from the STEP rows that one multiply-add takes
//   read_steps     a vector of factors of b, from LANES steps of a column whose elements adjoin
//   multiply_step  the multiply-add

// The margin takes the spare lanes of the last run, and keeps the rows of a strip out of one
// another's cache sets.
typedef struct {
    packed_value at[TILE_DEPTH + 16 * STEP];
#if STEP == 4
    acc_lanes start;
#endif
} PackedRow;
typedef struct __attribute__((packed, may_alias)) { packed_lanes all; } LooseLanes;
typedef struct __attribute__((packed, may_alias)) { Run all; } LooseRun;
// The STEP elements of a row that one multiply-add takes, and LANES such steps.
typedef struct __attribute__((may_alias)) { acc_value all; } Factor;
typedef struct __attribute__((may_alias)) { acc_lanes all; } Factors;

INLINE packed_lanes as_packed(acc_lanes values, const Params *p)
{
    return to_packed(STEP == 4 ? values + (acc_lanes)(packed_zero) : values);
}

INLINE void put_lanes(packed_value *to, acc_lanes values, const Params *p)
{
    ((LooseLanes *)to)->all = as_packed(values, p);
}

INLINE void put_first(packed_value *to, acc_lanes values, const Params *p)
{
    const union { packed_lanes all; packed_value first; } lanes = {as_packed(values, p)};
    *to = lanes.first;
}

INLINE void copy_run(packed_value *to, global const a_t *from, const Params *p)
{
    ((LooseRun *)to)->all = read_run(from, p);
}

INLINE void clear_run(packed_value *to, const Params *p)
{
    ((LooseRun *)to)->all = (Run)(packed_zero);
}

INLINE acc_lanes factor_of(const PackedRow *row, index_t step)
{
    return (acc_lanes)(((const Factor *)row->at)[step].all);
}
