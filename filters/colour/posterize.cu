template <typename Members>
struct Posterize : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    const float steps = this->levels - 1;
    return each(colour, [=](float value) { return rintf(__saturatef(value) * steps) / steps; });
  }
};
