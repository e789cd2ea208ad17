#pragma once
#include "framework/pixels.cuh"

// What instruments and maps write where they have no value, as in samples.py.
DEVICE bool is_no_data(float value) {
  if (fabsf(value) < 999.0f) return false;
  return value == -999.0f || value == -9999.0f || value == -32767.0f || value == -32768.0f ||
         value == -99999.0f || value == 1e20f || (fabsf(value) >= 1e30f && made_finite(value) == value);
}

DEVICE bool is_no_data(float4 pixel) {
  if (fmaxf(fmaxf(fabsf(pixel.x), fabsf(pixel.y)), fabsf(pixel.z)) < 999.0f) return false;
  return is_no_data(pixel.x) || is_no_data(pixel.y) || is_no_data(pixel.z);
}
