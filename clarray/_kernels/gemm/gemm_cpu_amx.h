// With Intel's AMX, a strip of 32 rows meets a panel of 32 columns in four matrix registers of
// 16 x 16 sums. One instruction takes 16 steps of quads, as gemm_cpu_quads.h packs them.

#define SIDE 16

// Fills the panels with zeros up to a whole number of instructions.
INLINE void pad_columns(Panel *panels, int columns, int depth)
{
    for (Panel *panel = panels; columns > 0; panel++, columns -= PANEL_COLUMNS) {
        ROLLED
        for (int step = (depth + STEP - 1) / STEP; step % SIDE; step++)
            panel->steps[step][0] = panel->steps[step][1] = 0;
    }
}

#if VNNI
// Registers 0 to 3 have the sums, 4 and 5 the halves of the strip, and 6 and 7 those of the panel.
#define TMM(number) "%%tmm" #number
#define CLEAR(sums) __asm__ volatile("tilezero " TMM(sums) ::)
#define FILL(number, from, stride) \
    __asm__ volatile("tileloadd (%0,%1), " TMM(number) :: "r"(from), "r"((long)(stride)) : "memory")
#define MULTIPLY(sums, x, y) __asm__ volatile("tdpbusd " TMM(y) ", " TMM(x) ", " TMM(sums) ::)
#define SAVE(number, to) \
    __asm__ volatile("tilestored " TMM(number) ", (%0,%1)" :: "r"(to), "r"(sizeof(PanelRow)) : "memory")

INLINE void claim_matrices(void)
{
    struct { uchar palette, unused[15]; ushort row_bytes[16]; uchar rows[16]; } shapes = {1};
    for (int number = 0; number < 8; number++) {
        shapes.row_bytes[number] = SIDE * STEP;
        shapes.rows[number] = SIDE;
    }
    __asm__ volatile("ldtilecfg (%0)" :: "r"(&shapes) : "memory");
}

// Or else the system would save them at each switch of threads.
INLINE void release_matrices(void)
{
    __asm__ volatile("tilerelease" ::);
}

INLINE void multiply_matrices(PanelRow *block, Strip strip, Steps steps, int vectors, int depth)
{
    CLEAR(0);
    CLEAR(1);
    CLEAR(2);
    CLEAR(3);
    ROLLED
    for (int k = 0; k < depth; k += SIDE * STEP, steps += SIDE) {
        FILL(4, strip[0].at + k, sizeof(PackedRow));
        FILL(6, steps[0], sizeof(PanelRow));
        MULTIPLY(0, 4, 6);
        FILL(5, strip[SIDE].at + k, sizeof(PackedRow));
        MULTIPLY(2, 5, 6);
        if (vectors == 2) {
            FILL(7, steps[0] + 1, sizeof(PanelRow));
            MULTIPLY(1, 4, 7);
            MULTIPLY(3, 5, 7);
        }
    }
    SAVE(0, block[0]);
    SAVE(1, block[0] + 1);
    SAVE(2, block[SIDE]);
    SAVE(3, block[SIDE] + 1);
}
#else
#define claim_matrices()
#define release_matrices()

INLINE void multiply_matrices(PanelRow *block, Strip strip, Steps steps, int vectors, int depth)
{
    ROLLED
    for (int each = 0; each < ITEM_ROWS * vectors; each++) {
        const int row = each / vectors, vector = each % vectors;
        acc_lanes sums = 0;
        ROLLED
        for (int step = 0; step < (depth + RUN - 1) / RUN * SIDE; step++)
            sums = multiply_step(factor_of(strip + row, step), steps[step][vector], sums);
        block[row][vector] = sums;
    }
}
#endif

// Does as that of gemm_cpu_strips.h.
INLINE void multiply_strip(Strip strip, int height, const Panel *panel, Steps steps, int vectors,
                           int depth, bool is_first, PanelRow *sums)
{
    PanelRow block[ITEM_ROWS] __attribute__((aligned(64)));
    multiply_matrices(block, strip, steps, vectors, depth);
    ROLLED
    for (int row = 0; row < ITEM_ROWS; row++) {
        UNROLLED
        for (int vector = 0; vector < vectors; vector++) {
            const acc_lanes terms = block[row][vector] + START(strip, row, panel, vector);
            sums[row][vector] = is_first ? terms : sums[row][vector] + terms;
        }
    }
}
