#include "framework/pixels.cuh"

constexpr float least_light = 0.05f;

// Gives back the light that the lens lost towards its corners.
template <typename Members>
struct Brightened : Finisher<Members, Brightened<Members>> {
  DEVICE float4 finish(int x, int y, float4 pixel) const {
    using Source = decltype(Members::source);
    const float2 place = this->warps(this->corner[0] + x + 0.5f, this->corner[1] + y + 0.5f);
    const float square = fmaf(place.x, place.x, place.y * place.y);
    const auto& k = this->falloff;
    const float light = fmaxf(fmaf(fmaf(fmaf(k[2], square, k[1]), square, k[0]), square, 1.0f), least_light);
    if (Source::channels == 4) pixel = unweighted(pixel);
    const float3 colour = this->canvas.decode(colour_of(pixel)) * fast_pow(light, -this->share);
    return from_weighted(this->target, weighted<Source>(with_alpha(this->canvas.encode(colour), pixel.w)));
  }
};
