#pragma once
#include "framework/vectors.cuh"

DEVICE float3 colour_at(const float* table, float share) {
  const float place = __saturatef(share) * 255.0f;
  const int below = min(int(place), 254);
  return mix(as_colour(table + 3 * below), as_colour(table + 3 * below + 3), place - below);
}
