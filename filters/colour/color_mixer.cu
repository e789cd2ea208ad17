#include "algorithms/oklab.cuh"

template <typename Members>
struct ColorMixer : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const float3 lab = to_oklab(site.decode(colour));
    float hue = hue_of(lab);
    if (hue < this->centres[0]) hue += 6.283185307f;
    int band = 0;
#pragma unroll
    for (int next = 1; next < 8; ++next) band += hue >= this->centres[next];
    const float4 own = __ldg(this->rows + 2 * band), step = __ldg(this->rows + 2 * band + 1);
    const float4 change = multiply_add(step, eased((hue - own.x) * step.x), own);
    const float square = fmaf(lab.y, lab.y, lab.z * lab.z), faint = fmaf(fabsf(lab.x), 0.05f, 0.005f);
    const float vivid = square * fast_reciprocal(fmaf(faint, faint, square));
    const float cosine = change.z * __cosf(change.y), sine = change.z * __sinf(change.y);
    const float3 turned = {lab.x, fmaf(lab.y, cosine, -lab.z * sine), fmaf(lab.y, sine, lab.z * cosine)};
    return site.encode(from_oklab(turned) * fast_exp2(change.w * vivid));
  }
};
