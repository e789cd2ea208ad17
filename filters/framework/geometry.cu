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
  store_weighted(arguments.target, x, y, bicubic(arguments.source, arguments.origin(x, y), arguments.empty_outside));
}
