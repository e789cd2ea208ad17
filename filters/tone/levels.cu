template <typename Members>
struct Levels : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    return each(colour - this->black, [&](float above) {
      return fabsf(above) <= this->slack ? 0.0f : fast_pow(__saturatef(above * this->scale), this->power);
    });
  }
};
