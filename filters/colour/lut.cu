template <typename Members>
struct CubeTable : Members {
  // The cell that holds a colour, and how far into it the colour lies.
  DEVICE void locate(float3 colour, float3& cell, float3& within) const {
    const float last = this->size - 1;
    const float3 position = each((colour - as_colour(this->low)) * as_colour(this->scale),
                                 [=](float value) { return fminf(fmaxf(value, 0.0f), last); });
    cell = each(position, [=](float value) { return fminf(floorf(value), last - 1.0f); });
    within = position - cell;
  }

  DEVICE float3 entry(int index) const { return colour_of(__ldg(this->entries + index)); }

  DEVICE float3 along_curves(float3 colour) const {
    float3 cell, within;
    locate(colour, cell, within);
    return {mix(entry(cell.x).x, entry(cell.x + 1).x, within.x),
            mix(entry(cell.y).y, entry(cell.y + 1).y, within.y),
            mix(entry(cell.z).z, entry(cell.z + 1).z, within.z)};
  }

  DEVICE float3 by_tetrahedra(float3 colour) const {
    float3 cell, within;
    locate(colour, cell, within);
    const int row = this->size, plane = row * row;
    const float most = fmaxf(fmaxf(within.x, within.y), within.z);
    const float least = fminf(fminf(within.x, within.y), within.z);
    const float middle = within.x + within.y + within.z - most - least;
    const int first = int(cell.x) + int(cell.y) * row + int(cell.z) * plane, last = first + 1 + row + plane;
    const int second = first + (within.x == most ? 1 : within.y == most ? row : plane);
    const int third = last - (within.z == least ? plane : within.y == least ? row : 1);
    return entry(first) * (1.0f - most) + entry(second) * (most - middle) +
           entry(third) * (middle - least) + entry(last) * least;
  }
};

template <typename Members>
struct Lut : Members {
  DEVICE float3 looked_up(float3 colour) const {
    if (this->curves.size) colour = this->curves.along_curves(colour);
    return this->lattice.size ? this->lattice.by_tetrahedra(colour) : colour;
  }

  DEVICE float3 operator()(float3 colour, const Site&) const {
    float3 result = looked_up(colour);
    if constexpr (Members::overshoots) {
      // As in lut.py.
      const float3 edge = each(colour, [&](float value) { return fminf(fmaxf(value, this->domain[0]), this->domain[1]); });
      const float beyond = largest(each(colour - edge, [](float value) { return fabsf(value); })) * 2.0f;
      if (beyond > 0.0f) result = multiply_add(result - looked_up(edge - (colour - edge) * (1.0f / beyond)), beyond, result);
    }
    return this->amount < 1.0f ? mix(colour, result, this->amount) : result;
  }
};
