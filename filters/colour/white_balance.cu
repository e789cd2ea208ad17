template <typename Members>
struct WhiteBalance : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return site.encode(site.decode(colour) * as_colour(this->gains));
  }
};
