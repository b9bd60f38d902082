// A result too large for a CPU's cache can go straight to memory, so that its old bytes are never
// read. That takes whole vectors, each at a multiple of PAST_CACHE_GRID bytes.

// Clang ignores a lesser alignment, so the grid must be as wide as a register.
#ifdef __AVX512F__
#define PAST_CACHE_GRID(name) LESSER(sizeof(name##_bits), 64)
#else
#define PAST_CACHE_GRID(name) LESSER(sizeof(name##_bits), 32)
#endif
#if CPU && defined(__clang__) && defined(__x86_64__) && LANES > 1
#define CAN_PASS_CACHE(name, at) ((size_t)(at) % PAST_CACHE_GRID(name) == 0)
#define STORE_PAST_CACHE(name, at, values) { \
        typedef name##_bits __attribute__((aligned(PAST_CACHE_GRID(name)))) on_grid; \
        __builtin_nontemporal_store(name##_narrow(values), (global on_grid *)(at)); \
    }
#define FINISH_STORES() __builtin_ia32_sfence()
#else
#define CAN_PASS_CACHE(name, at) false
#define STORE_PAST_CACHE(name, at, values) {}
#define FINISH_STORES()
#endif
