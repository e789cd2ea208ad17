#pragma once
#include "framework/pixels.cuh"

// Keys' cubic. OpenCV takes -0.75 for its slope at 1, and Pillow -0.5.
DEVICE float cubic(float offset, float slope) {
  const float d = fabsf(offset);
  if (d < 1.0f) return ((slope + 2.0f) * d - (slope + 3.0f)) * d * d + 1.0f;
  return d < 2.0f ? (((d - 5.0f) * d + 8.0f) * d - 4.0f) * slope : 0.0f;
}

// As OpenCV's, and weighted by alpha. Whole positions are the pixels' centres.
template <typename Source>
DEVICE float4 bicubic(const Source& source, float2 from, bool empty_outside = false) {
  const int left = int(floorf(from.x)) - 1, top = int(floorf(from.y)) - 1;
  auto weight = [&](int index, float position, int length) {
    return empty_outside && unsigned(index) >= unsigned(length) ? 0.0f : cubic(index - position, -0.75f);
  };
  float4 sum = {};
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int column = left + i % 4, row = top + i / 4;
    const float both = weight(column, from.x, source.width) * weight(row, from.y, source.height);
    sum = multiply_add(sample_weighted(source, column, row), both, sum);
  }
  return sum;
}
