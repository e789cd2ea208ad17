template <typename Members>
struct HueSaturation : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const auto [red, green, blue] = colour;
    const float most = fmaxf(fmaxf(red, green), blue), chroma = most - fminf(fminf(red, green), blue);
    if (this->hue != 0.0f) {
      const float ahead = most == green ? blue - red + 2.0f * chroma : red - green + 4.0f * chroma;
      const float sixths = __fdividef(most == red ? green - blue : ahead, fmaxf(chroma, 1e-20f));
      colour = each(float3{5.0f, 3.0f, 1.0f} + (sixths + this->hue * (1.0f / 60)), [&](float phase) {
        phase = fmaf(floorf(phase * (1.0f / 6)), -6.0f, phase);
        return fmaf(__saturatef(fminf(phase, 4.0f - phase)), -chroma, most);
      });
    }
    const float luma = site.luma(colour), pale = __saturatef(1.0f - chroma);
    const float factor = (1.0f + this->saturation) * fmaf(this->vibrance, pale * pale, 1.0f);
    return multiply_add(colour - luma, factor, grey(luma));
  }
};
