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

// For every weight of a small square, which come column by column.
KERNEL correlate_square(const Arguments arguments) {
  constexpr int radius = Arguments::radius, side = 2 * radius + 1, rows = Arguments::run_height;
  constexpr int width = Arguments::block_width + 2 * radius, height = Arguments::block_height * rows + 2 * radius;
  __shared__ Cell<decltype(arguments.source)::channels> cells[height][width];
  const auto [x, top] = thread_position(arguments);
  const int2 corner = {x - int(threadIdx.x) - radius, top - int(threadIdx.y) * rows - radius};
#pragma unroll
  for (int start = 0; start < width * height; start += Arguments::threads) {
    const int i = min(start + threadIdx.y * Arguments::block_width + threadIdx.x, unsigned(width * height - 1));
    const float4 pixel = sample_weighted(arguments.source, corner.x + i % width, corner.y + i / width);
    if (start + Arguments::threads <= width * height || start + threadIdx.y * Arguments::block_width + threadIdx.x == i)
      cells[i / width][i % width].set(pixel);
  }
  __syncthreads();

  float4 sums[rows] = {};
#pragma unroll(radius < 4 ? side : 1)
  for (int column = 0; column < side; ++column) {
#pragma unroll
    for (int below = 0; below < rows + 2 * radius; ++below) {
      const float4 pixel = cells[threadIdx.y * rows + below][threadIdx.x + column].get();
#pragma unroll
      for (int row = 0; row < rows; ++row)
        if (row <= below && below - row < side) sums[row] = multiply_add(pixel, arguments.weights[column * side + below - row], sums[row]);
    }
  }
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (inside(arguments.target, x, top + row)) store_weighted(arguments.target, x, top + row, sums[row]);
}
