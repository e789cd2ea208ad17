// All that a custom filter may rely on besides CUDA itself. It is compiled ahead of the framework's
// headers, so those can change freely. The helpers are templates so that a user's own take precedence.
#pragma once

namespace custom {

#define CULENS_OPERATOR(sign)                                                                             \
  template <int = 0> float3 operator sign(float3 a, float3 b) { return {a.x sign b.x, a.y sign b.y, a.z sign b.z}; } \
  template <int = 0> float3 operator sign(float3 a, float b) { return {a.x sign b, a.y sign b, a.z sign b}; }        \
  template <int = 0> float3 operator sign(float a, float3 b) { return {a sign b.x, a sign b.y, a sign b.z}; }        \
  template <int = 0> float4 operator sign(float4 a, float4 b) {                                           \
    return {a.x sign b.x, a.y sign b.y, a.z sign b.z, a.w sign b.w};                                      \
  }                                                                                                       \
  template <int = 0> float4 operator sign(float4 a, float b) { return a sign float4{b, b, b, b}; }        \
  template <int = 0> float4 operator sign(float a, float4 b) { return float4{a, a, a, a} sign b; }        \
  template <typename Other> float3& operator sign##=(float3& a, Other b) { return a = a sign b; }         \
  template <typename Other> float4& operator sign##=(float4& a, Other b) { return a = a sign b; }
CULENS_OPERATOR(+)
CULENS_OPERATOR(-)
CULENS_OPERATOR(*)
CULENS_OPERATOR(/)
#undef CULENS_OPERATOR

template <typename Value>
Value mix(Value from, Value to, float amount) { return from + (to - from) * amount; }

class Image {
  const void* words;
  int pixel_bytes;
  bool has_alpha;

  static float finite(float value) { return fabsf(value) <= 3.4028235e38f ? value : __saturatef(value); }

  static float4 weighted(float4 pixel) { return pixel * float4{pixel.w, pixel.w, pixel.w, 1.0f}; }

 public:
  int width, height;
  float time;
  int frame;

  Image() = default;

  // The type and alpha are constants once this is inlined, so their tests cost nothing.
  Image(const void* words, int pixel_bytes, bool has_alpha, int width, int height, float time, int frame)
      : words(words), pixel_bytes(pixel_bytes), has_alpha(has_alpha), width(width), height(height), time(time), frame(frame) {}

  // Red, green, blue and straight alpha over 0…1. Positions outside repeat the edge.
  float4 operator()(int x, int y) const {
    x = min(max(x, 0), width - 1), y = min(max(y, 0), height - 1);
    const long long index = (long long)y * width + x;
    float4 pixel;
    if (pixel_bytes == 3) {
      const unsigned char* stored = static_cast<const unsigned char*>(words) + 3 * index;
      pixel = make_float4(__ldg(stored), __ldg(stored + 1), __ldg(stored + 2), 0.0f) * (1.0f / 255);
    } else if (pixel_bytes == 12) {
      const float* red = static_cast<const float*>(words) + ((long long)y * ((width + 31) / 32) + x / 32) * 96 + x % 32;
      pixel = {finite(__ldg(red)), finite(__ldg(red + 32)), finite(__ldg(red + 64)), 1.0f};
    } else if (pixel_bytes == 4) {
      const uchar4 stored = __ldg(static_cast<const uchar4*>(words) + index);
      pixel = make_float4(stored.x, stored.y, stored.z, stored.w) * (1.0f / 255);
    } else if (pixel_bytes == 8) {
      const ushort4 stored = __ldg(static_cast<const ushort4*>(words) + index);
      pixel = make_float4(stored.x, stored.y, stored.z, stored.w) * (1.0f / 65535);
    } else {
      const float4 stored = __ldg(static_cast<const float4*>(words) + index);
      pixel = {finite(stored.x), finite(stored.y), finite(stored.z), finite(stored.w)};
    }
    if (!has_alpha) pixel.w = 1.0f;
    return pixel;
  }

  // Bilinear and weighted by alpha. Whole positions are the pixels' centres.
  float4 sample(float x, float y) const {
    x = fminf(fmaxf(x, 0.0f), width - 1), y = fminf(fmaxf(y, 0.0f), height - 1);
    const int left = x, top = y;
    auto along = [&](int row) { return mix(weighted((*this)(left, row)), weighted((*this)(left + 1, row)), x - left); };
    const float4 mean = mix(along(top), along(top + 1), y - top);
    const float scale = mean.w > 1e-6f ? 1.0f / mean.w : 0.0f;
    return {mean.x * scale, mean.y * scale, mean.z * scale, mean.w};
  }
};

#if CULENS_FORMAT > 1
// One value a pixel. Reading outside repeats the edge, and writing there does nothing.
template <typename Value>
struct Buffer {
  Value* values;
  int width, height;

  Value operator()(int x, int y) const { return values[(long long)min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)]; }

  void set(int x, int y, Value value) const {
    if (unsigned(x) < unsigned(width) && unsigned(y) < unsigned(height)) values[(long long)y * width + x] = value;
  }
};

struct Choice {
  int _index;
  operator int() const { return _index; }
};
#endif

}  // namespace custom
