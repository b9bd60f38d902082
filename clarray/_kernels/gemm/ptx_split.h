// Splitting float32 into three bfloat16 parts, on NVIDIA's compute capability 8.0 and later.

// Scaled by this, the last bit of the least subnormal is one that a bfloat16 has.
#define PART_SCALE 0x1p16f

// Gives each part of the two scaled numbers as one word. Those of what is too large are not finite.
INLINE void split_pair(uint parts[3], float first, float second)
{
    first *= PART_SCALE;
    second *= PART_SCALE;
    UNROLLED
    for (int part = 0; part < 3; part++) {
        asm volatile("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(parts[part]) : "f"(second), "f"(first));
        first -= as_float(parts[part] << 16);
        second -= as_float(parts[part] & 0xFFFF0000);
    }
}
