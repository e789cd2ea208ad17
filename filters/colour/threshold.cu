template <typename Members>
struct Threshold : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return grey(site.luma(colour) > this->level);
  }
};
