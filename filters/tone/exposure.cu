template <typename Members>
struct Exposure : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return site.encode(site.decode(colour) * exp2f(this->stops));
  }
};
