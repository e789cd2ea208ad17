// Arithmetic on colours. Kernels are compiled without automatic contraction, so that every variant
// of a kernel rounds alike and the screen equals the export. Hot loops ask for it by multiply_add.
#pragma once

#define DEVICE __device__ __forceinline__

#define COLOUR_OPERATOR(sign)                                                  \
  DEVICE float3 operator sign(float3 a, float3 b) {                            \
    return {a.x sign b.x, a.y sign b.y, a.z sign b.z};                         \
  }                                                                            \
  DEVICE float3 operator sign(float3 a, float b) {                             \
    return {a.x sign b, a.y sign b, a.z sign b};                               \
  }                                                                            \
  DEVICE float4 operator sign(float4 a, float4 b) {                            \
    return {a.x sign b.x, a.y sign b.y, a.z sign b.z, a.w sign b.w};           \
  }                                                                            \
  DEVICE float4 operator sign(float4 a, float b) {                             \
    return {a.x sign b, a.y sign b, a.z sign b, a.w sign b};                   \
  }
COLOUR_OPERATOR(+)
COLOUR_OPERATOR(-)
COLOUR_OPERATOR(*)
#undef COLOUR_OPERATOR

DEVICE float3 grey(float value) { return {value, value, value}; }
DEVICE float3 colour_of(float4 pixel) { return {pixel.x, pixel.y, pixel.z}; }
DEVICE float4 with_alpha(float3 colour, float alpha) { return {colour.x, colour.y, colour.z, alpha}; }
DEVICE float3 as_colour(const float* values) { return {values[0], values[1], values[2]}; }
DEVICE float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEVICE int clamp(int value, int low, int high) { return min(max(value, low), high); }

DEVICE float3 multiply_add(float3 a, float b, float3 c) {
  return {fmaf(a.x, b, c.x), fmaf(a.y, b, c.y), fmaf(a.z, b, c.z)};
}
DEVICE float4 multiply_add(float4 a, float b, float4 c) {
  return with_alpha(multiply_add(colour_of(a), b, colour_of(c)), fmaf(a.w, b, c.w));
}

DEVICE float fused_dot(float3 a, float3 b) { return fmaf(a.x, b.x, fmaf(a.y, b.y, a.z * b.z)); }
DEVICE float largest(float3 colour) { return fmaxf(fmaxf(colour.x, colour.y), colour.z); }
DEVICE float smallest(float3 colour) { return fminf(fminf(colour.x, colour.y), colour.z); }

DEVICE bool is_finite(float value) { return fabsf(value) <= 3.4028235e38f; }
DEVICE bool is_finite(float3 colour) { return is_finite(colour.x) && is_finite(colour.y) && is_finite(colour.z); }

// Smoothstep.
DEVICE float eased(float ramp) {
  ramp = __saturatef(ramp);
  return ramp * ramp * fmaf(ramp, -2.0f, 3.0f);
}

template <typename Value>
DEVICE Value mix(Value from, Value to, float amount) { return from + (to - from) * amount; }

template <typename Function>
DEVICE float3 each(float3 colour, Function function) {
  return {function(colour.x), function(colour.y), function(colour.z)};
}

DEVICE float3 saturated(float3 colour) { return each(colour, [](float value) { return __saturatef(value); }); }

template <typename A, typename B>
constexpr bool is_same = false;
template <typename A>
constexpr bool is_same<A, A> = true;

template <int Value>
struct Index {
  DEVICE constexpr operator int() const { return Value; }
};

// A loop that is always unrolled. The compiler ignores its pragma once a kernel has grown large.
template <int First, int End, typename Body>
DEVICE void unrolled(const Body& body) {
  if constexpr (First < End) body(Index<First>{}), unrolled<First + 1, End>(body);
}

// For an index that unrolling makes constant.
DEVICE float& channel(float4& pixel, int index) {
  return index == 0 ? pixel.x : index == 1 ? pixel.y : index == 2 ? pixel.z : pixel.w;
}

// One instruction each. Tiny results flush to zero.
DEVICE float fast_exp2(float value) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return exp2f(value);
#endif
}
DEVICE float fast_log2(float value) {
#ifdef __CUDA_ARCH__
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return log2f(value);
#endif
}
DEVICE float fast_sqrt(float value) {
#ifdef __CUDA_ARCH__
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return sqrtf(value);
#endif
}
DEVICE float fast_reciprocal(float value) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
#else
  return 1.0f / value;
#endif
}
DEVICE float fast_pow(float base, float exponent) { return fast_exp2(fast_log2(base) * exponent); }

DEVICE void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
#endif
}

// From the card's memory to shared memory. It is done after wait_for_copies, on older cards at once.
DEVICE void copy_in_background(float4* shared, const float4* source) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(shared))), "l"(source));
#else
  *shared = __ldg(source);
#endif
}
DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}
