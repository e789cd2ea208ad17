#include "framework/pixels.cuh"

template <typename Members>
struct Mix : Members {
  DEVICE float3 operator()(float3 below, float3 above, float weight = 1.0f) const {
    return ::mix(below, above, this->opacity * weight);
  }

  // Each colour counts by its alpha, so that a hidden one stays hidden.
  DEVICE float4 operator()(float4 below, float4 above) const {
    const float alpha = ::mix(below.w, above.w, this->opacity);
    const float weight = alpha > 0.0f ? above.w / alpha : 1.0f;
    return with_alpha((*this)(colour_of(below), colour_of(above), weight), alpha);
  }
};

// Unlike other finishers it takes straight colour, as a surface does.
template <typename Members>
struct Mixed : Finisher<Members, Mixed<Members>> {
  static constexpr int channels = decltype(Members::below)::channels;
  static constexpr bool raw = false, finite = false;

  DEVICE float4 finish(int x, int y, float4 pixel) const {
    const float4 above = made_finite<Mixed>(this->below.completed(pixel));
    return this->mix(sample(this->below, x, y), above);
  }
};
