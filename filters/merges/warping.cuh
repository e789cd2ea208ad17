// As warping.py.
#pragma once
#include "framework/cubic.cuh"

// A map with one value for each square of `side` pixels, read between the squares' centres.
template <typename Cells>
DEVICE float4 between_cells(const Cells& cells, int side, int x, int y) {
  const float u = (x + 0.5f) / side - 0.5f, v = (y + 0.5f) / side - 0.5f, right = u - floorf(u);
  const int left = floorf(u), top = floorf(v);
  auto line = [&](int row) { return mix(sample(cells, left, row), sample(cells, left + 1, row), right); };
  return mix(line(top), line(top + 1), v - floorf(v));
}

template <typename Members>
struct WarpedFrame : Members {
  // Colour, and in w how much of the place the frame covers.
  DEVICE float4 operator()(float x, float y) const {
    using Source = decltype(this->source);
    const Source& source = this->source;
    const float* m = this->matrix;
    float4 pixel;
    float cover = 1.0f;
    if (this->is_moved) {
      const float depth = fmaxf(fmaf(m[6], x, fmaf(m[7], y, m[8])), 1e-6f);
      const float u = fmaf(m[0], x, fmaf(m[1], y, m[2])) / depth, v = fmaf(m[3], x, fmaf(m[4], y, m[5])) / depth;
      cover = __saturatef(fminf(fminf(u, source.width - 1 - u), fminf(v, source.height - 1 - v)) * 2.0f + 1.0f);
      const float2 from = {fminf(fmaxf(u, 0.0f), source.width - 1), fminf(fmaxf(v, 0.0f), source.height - 1)};
      const int left = int(from.x) - 1, top = int(from.y) - 1;
      pixel = cubic_sum<Members::is_floored>(from, [&](int column, int row) {
        return weighted<Source>(source.load(clamp(left + column, 0, source.width - 1), clamp(top + row, 0, source.height - 1)));
      });
      if constexpr (Source::channels == 4) pixel = unweighted(pixel);
    } else {
      pixel = source.load(x, y);
    }
    if constexpr (Source::channels == 4) cover *= __saturatef(pixel.w);
    return is_finite(pixel.x + pixel.y + pixel.z) ? with_alpha(colour_of(pixel), cover) : float4{};
  }
};
