#include "framework/pixels.cuh"

template <typename Members>
struct WeightedByMask : Derived<Members, decltype(Members::source)::channels> {
  DEVICE float4 load(int x, int y) const {
    const float4 pixel = made_finite<decltype(Members::source)>(this->source.load(x, y));
    const float3 colour = Members::light ? light_of(pixel) : colour_of(pixel) * pixel.w;
    const float weight = this->mask.load(x, y).x;
    return completed<WeightedByMask::channels>(with_alpha(colour * weight, pixel.w * weight));
  }
};

template <typename Members>
struct DividedByShare : Finisher<Members, DividedByShare<Members>> {
  DEVICE float4 finish(int x, int y, float4 sum) const {
    const float share = this->shares.load(x, y).x;
    if (share < this->least_share) return sample(this->source, x, y);
    float4 mean = with_alpha(each(colour_of(sum), [&](float value) { return value / share; }), 1.0f);
    if constexpr (decltype(Members::source)::channels == 4) {
      mean.w = sum.w / share;
      mean = Members::light ? of_light(colour_of(mean), mean.w) : unweighted(mean);
    }
    return mean;
  }
};
