template <typename Members>
struct Curves : Members {
  enum { rgb, red, green, blue, luminance };

  DEVICE float curve(float given) const {
    const float value = fminf(fmaxf(given, __ldg(this->starts)), __ldg(this->starts + this->pieces));
    int piece = 0;
    for (int next = 1; next < this->pieces; ++next) piece += value >= __ldg(this->starts + next);
    const float offset = value - __ldg(this->starts + piece);
    const float4 cubic = __ldg(this->cubics + piece);
    const float result = fmaf(fmaf(fmaf(cubic.w, offset, cubic.z), offset, cubic.y), offset, cubic.x);
    return Members::overshoots ? fmaf(given - __saturatef(given), this->rise, result) : result;
  }

  DEVICE float3 operator()(float3 colour, const Site& site) const {
    if (this->channel == luminance) {
      const float luma = site.luma(colour), wanted = curve(luma);
      if (!(luma > 1e-9f)) return Members::overshoots ? colour - luma + wanted : grey(wanted);
      const float lift = fminf(__ldg(this->cubics).x, wanted) * __saturatef(1.0f - 10.0f * luma);
      return multiply_add(colour, (wanted - lift) / luma, grey(lift));
    }
    auto of = [&](int channel, float value) { return this->channel == rgb || this->channel == channel ? curve(value) : value; };
    return {of(red, colour.x), of(green, colour.y), of(blue, colour.z)};
  }
};
