#include "framework/pixels.cuh"

// A tap is its column, its row and its weight.
KERNEL correlate(const Arguments arguments) {
  constexpr int rows = Arguments::run_height;
  const auto [x, top] = thread_position(arguments);
  if (!inside(arguments.target, x, top)) return;
  float4 sums[rows] = {};
#pragma unroll 2
  for (int i = 0; i < arguments.count; ++i) {
    const float4 tap = __ldg(arguments.taps + i);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const float4 pixel = sample_weighted(arguments.source, x + int(tap.x), top + int(tap.y) + row);
      sums[row] = multiply_add(pixel, tap.z, sums[row]);
    }
  }
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (top + row < arguments.target.height) store_weighted(arguments.target, x, top + row, sums[row]);
}
