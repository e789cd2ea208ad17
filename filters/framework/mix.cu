#include "framework/blend.cuh"
#include "framework/pixels.cuh"

template <typename Members>
struct Mix : Members {
  DEVICE float3 operator()(float3 below, float3 above, float weight = 1.0f) const {
    if constexpr (Members::converts) {
      const float3 start = this->from_input(below), mixed = joined(start, this->from_result(above), weight);
      return mixed.x == start.x && mixed.y == start.y && mixed.z == start.z ? below : this->to_input(mixed);
    } else return joined(below, above, weight);
  }

  DEVICE float3 joined(float3 below, float3 above, float weight) const {
    const float3 result = blending::blended<Members::blend, Members::overshoots>(below, above);
    const float share = this->opacity * weight;
    return Members::is_exact && share == 1.0f ? result : ::mix(below, result, share);
  }

  // Each colour counts by its alpha, so that a hidden one stays hidden.
  template <int Channels>
  DEVICE float4 of_pixels(float4 below, float4 above, float mask) const {
    const float alpha = Channels < 4 ? 1.0f : ::mix(below.w, above.w, this->opacity * mask);
    if constexpr (Members::emits_light && Channels == 4)
      return of_light((*this)(light_of(below), light_of(above), mask), alpha);
    const float weight = Channels == 4 && alpha > 0.0f ? above.w / alpha : 1.0f;
    return with_alpha((*this)(colour_of(below), colour_of(above), mask * weight), alpha);
  }
};

// A target that, unlike a finisher, takes straight colour as a surface does.
template <typename Members>
struct Mixed : Members {
  using Below = decltype(Members::below);
  using Mask = decltype(Members::mask);
  static constexpr int channels = Below::channels < 4 ? 3 : 4;  // a filter may give grey a colour
  static constexpr bool raw = false, finite = false;

  DEVICE float4 joined(float4 given, float4 pixel, float amount) const {
    const float4 above = made_finite<Mixed>(completed<channels>(pixel));
    float4 result = this->mix.template of_pixels<channels>(made_finite<Below>(given), above, amount);
    if constexpr (decltype(Members::mix)::has_missing) {
      pixel = completed<channels>(pixel);
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        if (!is_finite(channel(pixel, c))) channel(result, c) = channel(pixel, c);
        if (!is_finite(channel(given, c))) channel(result, c) = channel(given, c);
      }
    }
    return amount > 0.0f ? result : given;
  }

  DEVICE void store(int x, int y, float4 pixel) const {
    const float amount = Members::is_masked ? this->mask.load(x, y).x : 1.0f;
    this->target.store(x, y, joined(this->below.load(x, y), pixel, amount));
  }

  template <int Length>
  DEVICE void store_run(int x, int y, const float4 (&pixels)[Length]) const {
    typename Below::Word given[Length];
    typename Mask::Word amounts[Length];
    this->below.load_words(x, y, given);
    if constexpr (Members::is_masked) this->mask.load_words(x, y, amounts);
    float4 run[Length];
#pragma unroll
    for (int i = 0; i < Length; ++i)
      run[i] = joined(Below::unpack(given[i]), pixels[i], Members::is_masked ? Mask::unpack(amounts[i]).x : 1.0f);
    this->target.store_run(x, y, run);
  }
};

// A filter's result for a part of the picture. Elsewhere the mask is 0, so any value will do.
template <typename Members>
struct PartialResult : Members {
  DEVICE float4 load(int x, int y) const {
    return x >= 0 && y >= 0 && inside(this->source, x, y) ? this->source.load(x, y) : float4{};
  }
};
