template <typename Members>
struct ToLight : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const { return site.decode(this->clips ? saturated(colour) : colour); }
};

template <typename Members>
struct FromLight : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const { return site.encode(colour); }
};
