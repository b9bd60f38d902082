// Instructions beyond OpenCL C 1.2, as each compiler spells them. A kernel tests for these macros,
// and has a portable twin for when they are missing:
//   SUB_GROUP_SIZE                   a power of two; that many neighbouring work-items run as one
//   SUB_GROUP_SHUFFLE(word, item)    the `word` of the one among them whose local id is `item`
//   SUB_GROUP_SHUFFLE_ANY(x, item)   the same for any number or vector, where a union would be slow
//   DOT_OF_BYTES(x, y, sum)          `sum` plus the products of the four unsigned bytes of x and y
//
// Khronos' functions are declared here, since compilers hide them from OpenCL C 1.2.

#if defined(SHUFFLE_KHRONOS)
uint __attribute__((overloadable)) get_max_sub_group_size(void);
uint __attribute__((overloadable, convergent)) sub_group_shuffle(uint, uint);
#define SUB_GROUP_SIZE ((int)get_max_sub_group_size())
#define SUB_GROUP_SHUFFLE(word, item) sub_group_shuffle(word, (uint)((item) & (SUB_GROUP_SIZE - 1)))
#elif defined(SHUFFLE_INTEL)
#define SUB_GROUP_SIZE ((int)get_max_sub_group_size())
#define SUB_GROUP_SHUFFLE(word, item) intel_sub_group_shuffle(word, (uint)((item) & (SUB_GROUP_SIZE - 1)))
#elif defined(SHUFFLE_AMD)
// A wave has 32 or 64 work-items, and on some chips this reaches only its own half of 64.
#define SUB_GROUP_SIZE 32
#define SUB_GROUP_SHUFFLE(word, item) as_uint(__builtin_amdgcn_ds_bpermute(((item) & 63) * 4, as_int(word)))
#endif

#if defined(SHUFFLE_KHRONOS) && defined(MESA)
#define SHUFFLING static inline __attribute__((overloadable, always_inline))
#define SHUFFLE_BY_HALVES(T) \
    SHUFFLING T shuffled(T x, int item) \
    { \
        return (T)(shuffled(x.lo, item), shuffled(x.hi, item)); \
    }
#define SHUFFLE_ALL_WIDTHS(T) \
    T __attribute__((overloadable, convergent)) sub_group_shuffle(T, uint); \
    SHUFFLING T shuffled(T x, int item) \
    { \
        return SUB_GROUP_SHUFFLE(x, item); \
    } \
    SHUFFLE_BY_HALVES(T##2) SHUFFLE_BY_HALVES(T##4) SHUFFLE_BY_HALVES(T##8) SHUFFLE_BY_HALVES(T##16)

SHUFFLE_ALL_WIDTHS(char) SHUFFLE_ALL_WIDTHS(uchar) SHUFFLE_ALL_WIDTHS(short) SHUFFLE_ALL_WIDTHS(ushort)
SHUFFLE_ALL_WIDTHS(int) SHUFFLE_ALL_WIDTHS(uint) SHUFFLE_ALL_WIDTHS(long) SHUFFLE_ALL_WIDTHS(ulong)
SHUFFLE_ALL_WIDTHS(float)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
SHUFFLE_ALL_WIDTHS(double)
#endif
#define SUB_GROUP_SHUFFLE_ANY shuffled
#endif

#if defined(DOT_KHRONOS)
uint __attribute__((overloadable)) dot_4x8packed_uu_uint(uint, uint);
#define DOT_OF_BYTES(x, y, sum) (dot_4x8packed_uu_uint(x, y) + (sum))
#elif defined(DOT_AMD)
#define DOT_OF_BYTES(x, y, sum) __builtin_amdgcn_udot4(x, y, sum, false)
#endif
