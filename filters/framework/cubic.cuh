#pragma once
#include "framework/vectors.cuh"

// Keys' cubic. OpenCV takes -0.75 for its slope at 1, and Pillow -0.5.
DEVICE float cubic(float offset, float slope) {
  const float d = fabsf(offset);
  if (d < 1.0f) return ((slope + 2.0f) * d - (slope + 3.0f)) * d * d + 1.0f;
  return d < 2.0f ? (((d - 5.0f) * d + 8.0f) * d - 4.0f) * slope : 0.0f;
}
