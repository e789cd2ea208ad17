// As in model/colour.py.
#include "framework/pixels.cuh"

template <typename Members>
struct Convert : Members {
  enum { linear, parametric, pq, hlg };

  static DEVICE float light_of(float signal) {
    const float size = fminf(fabsf(signal), 1.5f);
    if constexpr (Members::source_curve == pq) {
      const float root = powf(size, 32.0f / 2523);
      const float share = fmaxf(root - 107.0f / 128, 0.0f) / (2413.0f / 128 - 2392.0f / 128 * root);
      return copysignf(fast_pow(share, 8192.0f / 1305) * (10000.0f / 203), signal);
    }
    const float high = (expf((size - 0.55991073f) / 0.17883277f) + 0.28466892f) / 12;
    return copysignf((size <= 0.5f ? size * size / 3 : high) / 0.26496256f, signal);
  }

  static DEVICE float signal_of(float light) {
    if constexpr (Members::target_curve == pq) {
      const float root = fast_pow(fabsf(light) * (203.0f / 10000), 1305.0f / 8192);
      return copysignf(powf((107.0f / 128 + 2413.0f / 128 * root) / (1.0f + 2392.0f / 128 * root), 2523.0f / 32), light);
    }
    const float scene = fabsf(light) * 0.26496256f;
    return copysignf(scene <= 1.0f / 12 ? sqrtf(3 * scene) : 0.17883277f * logf(12 * scene - 0.28466892f) + 0.55991073f, light);
  }

  DEVICE float3 operator()(float3 colour) const {
    if constexpr (Members::source_curve == parametric) colour = this->source.decode(colour);
    if constexpr (Members::source_curve >= pq) colour = each(colour, [](float value) { return light_of(value); });
    if constexpr (Members::has_matrix) {
      const float3 light = each(colour, [](float value) { return fabsf(value) > 1e37f ? copysignf(1e37f, value) : value; });
      auto row = [&](int i) { return dot(light, as_colour(this->matrix + 3 * i)); };
      colour = {row(0), row(1), row(2)};
    }
    if constexpr (Members::target_curve == parametric) colour = this->target.encode(colour);
    if constexpr (Members::target_curve >= pq) colour = each(colour, [](float value) { return signal_of(value); });
    return colour;
  }

  DEVICE float3 operator()(float3 colour, const Site&) const { return (*this)(colour); }
};
