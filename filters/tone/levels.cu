template <typename Members>
struct Levels : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    const float3 result = each(colour - this->black, [&](float above) {
      return fabsf(above) <= this->slack ? 0.0f : fast_pow(__saturatef(above * this->scale), this->power);
    });
    if constexpr (!Members::overshoots) return result;
    else return multiply_add(colour - saturated(colour), copysignf(1.0f, this->scale), result);
  }
};
