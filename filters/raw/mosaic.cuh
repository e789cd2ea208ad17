// What the kernels that develop a raw file share.
#pragma once
#include "framework/planes.cuh"

// Mirroring at the edge continues the pattern.
DEVICE int mirrored(int at, int count) {
  while (unsigned(at) >= unsigned(count) && count > 1) at = at < 0 ? -at : 2 * count - 2 - at;
  return count > 1 ? at : 0;
}

template <typename Plane>
DEVICE float mirrored(const Plane& plane, int x, int y) {
  return plane.load(mirrored(x, plane.width), mirrored(y, plane.height)).x;
}

// By a matrix of three rows, whose fourth column is added.
DEVICE float4 transformed(float3 colour, const float* matrix) {
  auto row = [&](int first) { return fused_dot(colour, as_colour(matrix + first)) + matrix[first + 3]; };
  return {row(0), row(4), row(8), 1.0f};
}
