// As blocks.py.
#pragma once
#include "framework/planes.cuh"

template <typename Value>
DEVICE float4 block_mean(int x, int y, int factor, const Value& value) {
  float4 sum = {};
  for (int row = y * factor; row < (y + 1) * factor; ++row) {
    float4 line = {};
    for (int column = x * factor; column < (x + 1) * factor; ++column) line = line + value(column, row);
    sum = sum + line;
  }
  return sum * (1.0f / factor / factor);
}

template <typename Source>
DEVICE float4 enlarged(const Source& source, int factor, int x, int y) {
  return bilinear((x + 0.5f) / factor, (y + 0.5f) / factor, [&](int column, int row) { return sample(source, column, row); });
}
