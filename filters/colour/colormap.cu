#include "algorithms/colour_maps.cuh"

template <typename Members>
struct Colormap : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const float value = this->is_grey ? colour.x : site.luma(colour);
    return this->shown.decode(colour_at(this->table, (value - this->low) * this->scale));
  }
};
