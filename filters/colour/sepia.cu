template <typename Members>
struct Sepia : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    return {dot(colour, as_colour(this->red)), dot(colour, as_colour(this->green)),
            dot(colour, as_colour(this->blue))};
  }
};
