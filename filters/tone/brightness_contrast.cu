template <typename Members>
struct BrightnessContrast : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    return (colour - 0.5f) * exp2f(2.0f * this->contrast) + (0.5f + this->brightness);
  }
};
