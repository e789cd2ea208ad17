#include "algorithms/oklab.cuh"

template <typename Members>
struct ColorGrade : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const float3 lab = to_oklab(site.decode(colour));
    const float lightness = fmaxf(lab.x, 0.0f), place = lightness + this->shift;
    const float middle = eased((place - 0.2f) * (1 / 0.35f)), light = eased((place - 0.55f) * (1 / 0.35f));
    const float share = lightness * fast_reciprocal(lightness + 0.3f);
    auto tinted = [&](float value, int axis) {
      return fmaf(fmaf(this->to_light[axis], light, fmaf(this->to_middle[axis], middle, this->dark[axis])), share, value);
    };
    return site.encode(from_oklab({lab.x, tinted(lab.y, 0), tinted(lab.z, 1)}));
  }
};
