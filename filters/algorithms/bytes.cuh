// Arithmetic on several bytes of a word at once. Each is one instruction on the cards that use it.
#pragma once
#include "framework/vectors.cuh"

// Tests set it, to run an older card's code.
#if !defined(ARCHITECTURE) && defined(__CUDA_ARCH__)
#define ARCHITECTURE __CUDA_ARCH__
#elif !defined(ARCHITECTURE)
#define ARCHITECTURE 900
#endif

// `sum` plus the sizes of the four differences.
DEVICE unsigned sum_of_differences(unsigned a, unsigned b, unsigned sum) {
#ifdef __CUDA_ARCH__
  asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
#else
  return __dp4a(__vabsdiffu4(a, b), 0x01010101u, sum);
#endif
}

// `sum` plus two 16-bit weights times the lower or the upper two bytes.
DEVICE unsigned weighted_pair(unsigned weights, unsigned bytes, bool upper, unsigned sum) {
#if ARCHITECTURE >= 610
  return upper ? __dp2a_hi(weights, bytes, sum) : __dp2a_lo(weights, bytes, sum);
#else
  return sum + (weights & 65535) * (bytes >> 16 * upper & 255) + (weights >> 16) * (bytes >> 16 * upper + 8 & 255);
#endif
}

// The sum of the four bytes times four signed 16-bit weights.
DEVICE int weighted_four(uint2 weights, unsigned bytes) {
  int sum = 0;
#if defined(__CUDA_ARCH__) && ARCHITECTURE >= 610
  asm("dp2a.lo.s32.u32 %0, %1, %3, 0; dp2a.hi.s32.u32 %0, %2, %3, %0;" : "=&r"(sum) : "r"(weights.x), "r"(weights.y), "r"(bytes));
#else
  for (int i = 0; i < 4; ++i) sum += short((i < 2 ? weights.x : weights.y) >> 16 * (i % 2)) * int(bytes >> 8 * i & 255);
#endif
  return sum;
}

// One of the bytes times a factor below 256.
DEVICE unsigned scaled_byte(unsigned bytes, int index, unsigned factor) {
#if ARCHITECTURE >= 610
  return __dp4a(bytes, factor << 8 * index, 0u);
#else
  return (bytes >> 8 * index & 255) * factor;
#endif
}

// A byte in half a word is also a tiny half-precision float, and sums of those are exact.
constexpr bool has_quick_halves = ARCHITECTURE >= 700;
#if defined(__CUDA_ARCH__) && ARCHITECTURE >= 700
#define ON_HALVES(name, instruction, otherwise)                       \
  DEVICE unsigned name(unsigned a, unsigned b) {                      \
    asm(instruction ".f16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b)); \
    return a;                                                         \
  }
#else
#define ON_HALVES(name, instruction, otherwise) \
  DEVICE unsigned name(unsigned a, unsigned b) { return otherwise; }
#endif
ON_HALVES(halves_sum, "add", a + b)
ON_HALVES(halves_difference, "sub", a - b)
ON_HALVES(halves_excess, "sub.sat", a - __vminu2(a, b))
ON_HALVES(halves_lesser, "min", __vminu2(a, b))
ON_HALVES(halves_greater, "max", __vmaxu2(a, b))
#undef ON_HALVES
