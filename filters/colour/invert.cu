template <typename Members>
struct Invert : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    return grey(1.0f) - colour;
  }
};
