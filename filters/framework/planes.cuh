// For kernels that work on single planes and coarse grids.
#pragma once
#include "framework/pixels.cuh"

DEVICE float4 opaque_grey(float value) { return {value, value, value, 1.0f}; }

// At a position on a grid whose first cell has its centre at 0.5.
template <typename Cell>
DEVICE auto bilinear(float x, float y, const Cell& cell) {
  const float left = floorf(x - 0.5f), top = floorf(y - 0.5f), across = x - 0.5f - left;
  const int column = int(left), row = int(top);
  return mix(mix(cell(column, row), cell(column + 1, row), across),
             mix(cell(column, row + 1), cell(column + 1, row + 1), across), y - 0.5f - top);
}
