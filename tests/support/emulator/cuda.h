// Enough of CUDA for g++ to build the real kernels. Standard headers would triple the build time.
#pragma once

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static
#define __constant__

struct uchar4 { unsigned char x, y, z, w; };
struct ushort4 { unsigned short x, y, z, w; };
struct alignas(8) int2 { int x, y; };
struct alignas(8) uint2 { unsigned x, y; };
struct uint3 { unsigned x, y, z; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct float3 { float x, y, z; };
struct alignas(16) float4 { float x, y, z, w; };

inline float2 make_float2(float x, float y) { return {x, y}; }
inline float3 make_float3(float x, float y, float z) { return {x, y, z}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

extern "C" {
extern uint3 threadIdx, blockIdx, blockDim, gridDim;
void __syncthreads();
unsigned long long exchange_in_warp(unsigned long long value, int lane);
unsigned vote_in_warp(bool vote);
void check_access(const void* address, unsigned long size);
int run_grid(void (*thread)(const void*), const void* arguments, const unsigned* shape);

void* memcpy(void*, const void*, unsigned long);
float sqrtf(float), expf(float), exp2f(float), logf(float), log2f(float), sinf(float), cosf(float);
float tanf(float), tanhf(float), fabsf(float), floorf(float), ceilf(float), rintf(float);
float powf(float, float), atan2f(float, float), hypotf(float, float), fmodf(float, float);
float copysignf(float, float), fmaf(float, float, float);
double rint(double), floor(double), ceil(double), fabs(double), fmin(double, double), fmax(double, double);
}

template <typename Arguments>
void call(void (*kernel)(Arguments), const void* packed) { kernel(*static_cast<const Arguments*>(packed)); }

template <typename To, typename From>
To same_bits(From from) {
  To to = {};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}

template <typename A, typename B> auto min(A a, B b) { return a < b ? a : b; }
template <typename A, typename B> auto max(A a, B b) { return a < b ? b : a; }
inline int abs(int value) { return value < 0 ? -value : value; }
// Inline, because calls of the library's took an eighth of the kernels' time. A NaN loses.
inline float fminf(float a, float b) { return a < b || b != b ? a : b; }
inline float fmaxf(float a, float b) { return a > b || b != b ? a : b; }
inline float rsqrtf(float value) { return 1.0f / sqrtf(value); }
inline float sinpif(float value) { return __builtin_sin(value * 3.141592653589793); }
inline float __sinf(float value) { return sinf(value); }
inline float __cosf(float value) { return cosf(value); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float value) { return value > 0.0f ? (value < 1.0f ? value : 1.0f) : 0.0f; }
inline float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
inline unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return ((unsigned long long)high << 32 | low) >> by % 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline unsigned short half_bits(float value) { return same_bits<unsigned short>(_Float16(value)); }
inline float half_value(unsigned short bits) { return same_bits<_Float16>(bits); }

template <typename Value>
Value __ldg(const Value* address) {
  check_access(address, sizeof(Value));
  return *address;
}
template <typename Value>
void __stwb(Value* address, Value value) {
  check_access(address, sizeof(Value));
  *address = value;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  auto picked = [=](int i) { return unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i; };
  return picked(0) | picked(1) | picked(2) | picked(3);
}
inline unsigned __vminu2(unsigned a, unsigned b) {
  return min(a >> 16, b >> 16) << 16 | min(a & 65535, b & 65535);
}
inline unsigned byte_of(unsigned word, int index) { return word >> 8 * index & 255; }
inline unsigned __vabsdiffu4(unsigned a, unsigned b) {
  auto apart = [=](int i) { return unsigned(abs(int(byte_of(a, i) - byte_of(b, i)))) << 8 * i; };
  return apart(0) | apart(1) | apart(2) | apart(3);
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
  auto product = [=](int i) { return byte_of(a, i) * byte_of(b, i); };
  return sum + product(0) + product(1) + product(2) + product(3);
}
inline unsigned __dp2a_lo(unsigned halves, unsigned bytes, unsigned sum) {
  return sum + (halves & 65535) * byte_of(bytes, 0) + (halves >> 16) * byte_of(bytes, 1);
}
inline unsigned __dp2a_hi(unsigned halves, unsigned bytes, unsigned sum) { return __dp2a_lo(halves, bytes >> 16, sum); }
inline unsigned __vmaxu2(unsigned a, unsigned b) { return ~__vminu2(~a, ~b); }

// Threads take turns, so a plain update is atomic.
template <typename Value, typename Other>
Value atomicExch(Value* address, Other value) {
  const Value old = *address;
  *address = value;
  return old;
}
template <typename Value, typename Other>
Value atomicAdd(Value* address, Other value) { return atomicExch(address, *address + value); }
template <typename Value>
Value atomicCAS(Value* address, Value expected, Value value) {
  return atomicExch(address, *address == expected ? value : *address);
}
template <typename Value, typename Other>
Value atomicMin(Value* address, Other value) { return atomicExch(address, min(*address, Value(value))); }
template <typename Value, typename Other>
Value atomicMax(Value* address, Other value) { return atomicExch(address, max(*address, Value(value))); }

inline int __syncthreads_or(int condition) {
  static int any;
  any |= condition;
  __syncthreads();
  const int result = any;
  __syncthreads();
  any = 0;
  __syncthreads();
  return result;
}

inline int own_lane() { return (threadIdx.y * blockDim.x + threadIdx.x) % 32; }
template <typename Value>
Value __shfl_sync(unsigned, Value value, int lane) {
  return same_bits<Value>(exchange_in_warp(same_bits<unsigned long long>(value), lane % 32));
}
inline unsigned __ballot_sync(unsigned, bool vote) { return vote_in_warp(vote); }
inline void __syncwarp() { __shfl_sync(~0u, 0, 0); }
template <typename Value>
Value __shfl_up_sync(unsigned mask, Value value, int by) {
  return __shfl_sync(mask, value, own_lane() >= by ? own_lane() - by : own_lane());
}
template <typename Value>
Value __shfl_down_sync(unsigned mask, Value value, int by) {
  return __shfl_sync(mask, value, own_lane() + by < 32 ? own_lane() + by : own_lane());
}
