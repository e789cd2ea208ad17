#include "framework/cubic.cuh"
#include "framework/pixels.cuh"

KERNEL move(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
  if (x >= arguments.target.width) return;
  float4 pixels[Arguments::run_height];
#pragma unroll
  for (int row = 0; row < Arguments::run_height; ++row) {
    const int y = min(top + row, arguments.target.height - 1);
    pixels[row] = arguments.source.load(arguments.start_x + x * arguments.across_x + y * arguments.down_x,
                                        arguments.start_y + x * arguments.across_y + y * arguments.down_y);
  }
#pragma unroll
  for (int row = 0; row < Arguments::run_height; ++row)
    if (top + row < arguments.target.height) arguments.target.store(x, top + row, pixels[row]);
}

KERNEL warp(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float2 from = arguments.origin(x, y);
  const int left = int(floorf(from.x)) - 1, top = int(floorf(from.y)) - 1;
  auto weight = [&](int index, float position, int length) {
    const bool empty = arguments.empty_outside && unsigned(index) >= unsigned(length);
    return empty ? 0.0f : cubic(index - position, -0.75f);
  };
  float4 sum = {};
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int column = left + i % 4, row = top + i / 4;
    const float both =
        weight(column, from.x, arguments.source.width) * weight(row, from.y, arguments.source.height);
    sum = multiply_add(sample_weighted(arguments.source, column, row), both, sum);
  }
  store_weighted(arguments.target, x, y, sum);
}
