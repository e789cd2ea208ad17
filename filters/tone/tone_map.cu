template <typename Members>
struct ToneMap : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return site.encode(each(site.decode(colour), [&](float light) {
      light = fminf(fmaxf(light, 0.0f), 1e9f);
      if (!this->filmic) return light / (1.0f + light);
      return fminf(light * (2.51f * light + 0.03f) / (light * (2.43f * light + 0.59f) + 0.14f), 1.0f);
    }));
  }
};
