// Words that every kernel may use.

#ifdef MESA_GPU
// It leaves a struct in scratch memory if that has padding, or if clang has inlined its uses.
#define INLINE static inline
#define UNPADDED __attribute__((packed))
#else
#define INLINE static inline __attribute__((always_inline))
#define UNPADDED
#endif
// Mesa would unpack a vector of float16 by way of scratch memory, but its devices have `half`.
#if defined(MESA) && defined(cl_khr_fp16)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define NATIVE_FLOAT16 1
#else
#define NATIVE_FLOAT16 0
#endif
#define UNROLLED _Pragma("unroll")
// Whether the compiler is known to aim at a CPU, even if the loops are a GPU's.
#if defined(__x86_64__) || defined(__aarch64__)
#define HOST_CODE 1
#else
#define HOST_CODE 0
#endif
// For a rarely run loop, whose copies would only slow the build.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define ROLLED _Pragma("unroll 1")
#endif
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
// For a numerator that is not negative; unsigned division is the quicker.
#define QUOTIENT(a, b) ((index_t)((count_t)(a) / (count_t)(b)))
// A quotient of reals that users see. Where `/` is not correctly rounded, rounding.h defines it.
#ifndef DIVIDED
#define DIVIDED(x, y) ((x) / (y))
#endif
// A CPU's own prefetcher stops at each page. Asking for an address that does not exist is harmless,
// and so is reading on to the end of a page.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define PREFETCH(at) __builtin_prefetch((const void *)(size_t)(at))
#define MAY_READ_WHOLE(at, bytes) ((size_t)(at) % 4096 <= 4096 - (bytes))
#else
#define PREFETCH(at)
#define MAY_READ_WHOLE(at, bytes) false
#endif
#define READ_AHEAD(at) PREFETCH((size_t)(at) + 4096)
