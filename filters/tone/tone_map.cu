#include "algorithms/oklab.cuh"

template <typename Members>
struct ToneMap : Members {
  enum { reinhard, filmic, sigmoid, camera };

  // As in tone_map.py.
  DEVICE float3 through_sigmoid(float3 light) const {
    const float top = fmaxf(largest(light), 1e-9f);
    const float3 colour = light * fast_reciprocal(top);
    const float odds = fast_exp2(this->contrast * (-2.473931188f - fast_log2(top))) * (1 / 0.18f - 1);
    const float level = fast_reciprocal(1.0f + odds), ratio = fmaf(smallest(colour), 0.9f, 0.05f);
    const float gap = (fast_pow(ratio, -this->contrast) - 1.0f) * (1.0f - level);
    float kept = fminf(gap * fast_reciprocal((1.0f + gap) * (1.0f - ratio)), fmaf(ratio, 0.5f, 0.975f));
    kept *= fmaf(fmaxf(1.0f - kept, 0.0f), 0.7f, 1.0f);
    const float3 faded = each(from_cone_roots(multiply_add(cone_roots(colour), kept, grey(1.0f - kept))),
                              [](float value) { return fmaxf(value, 0.0f); });
    return saturated(faded * (level * fast_reciprocal(largest(faded) + 1e-9f)));
  }

  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const float3 given = site.decode(colour);
    const float3 light = each(given, [](float value) { return fminf(fmaxf(value, 0.0f), 1e9f); });
    float3 result = this->kind == sigmoid ? through_sigmoid(light) : each(light, [&](float value) {
      if (this->kind == camera) {
        const float steeper = 0.18f * fast_pow(fminf(value * (1 / 0.18f), 1e4f), this->contrast);
        return fminf(steeper * rsqrtf(fmaf(steeper, steeper, 1 - 0.18f * 0.18f)), 1.0f);
      }
      if (this->kind == reinhard) return value / (1.0f + value);
      return fminf(value * (2.51f * value + 0.03f) / (value * (2.43f * value + 0.59f) + 0.14f), 1.0f);
    });
    if constexpr (Members::is_extended) {
      const float3 outside = saturated(given * (-1.0f / fmaxf(largest(light), 1e-9f)));
      result = result - outside * (grey(1.0f) - result) * largest(result);
    }
    return site.encode(result);
  }
};
