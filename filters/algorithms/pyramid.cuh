// As in pyramid.py.
#pragma once
#include "framework/pixels.cuh"

template <typename Source>
DEVICE float4 doubled(const Source& coarse, int x, int y) {
  auto weight = [](int position, int tap) {
    return position % 2 ? (tap ? 0.5f : 0.0f) : (tap == 1 ? 0.75f : 0.125f);
  };
  float4 sum = {};
#pragma unroll
  for (int i = 0; i < 9; ++i)
    sum = multiply_add(sample(coarse, x / 2 + i % 3 - 1, y / 2 + i / 3 - 1),
                       weight(x, i % 3) * weight(y, i / 3), sum);
  return sum;
}
