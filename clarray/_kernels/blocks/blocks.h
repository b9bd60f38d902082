// The layout of a block-quantized matrix, which `Blocks` describes. A row has p->runs runs of RUN
// codes of BITS bits, and p->groups groups of p->runs_in_group runs.

#define WORD_CODES (32 / BITS)
#define RUN_WORDS (RUN / WORD_CODES)
#define TOP_CODE ((1u << BITS) - 1)

// Where the first row of a panel has the first word of a run, and the scale of a group. The words
// of a row are PANEL apart.
INLINE index_t place_of_run(const Params *p, index_t panel, index_t run)
{
    return (panel * p->runs + run) * (RUN_WORDS * PANEL);
}

INLINE index_t place_of_group(const Params *p, index_t panel, index_t group)
{
    return (panel * p->groups + group) * PANEL;
}
