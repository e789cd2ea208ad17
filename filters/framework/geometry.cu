#include "framework/cubic.cuh"
#include "framework/pixels.cuh"

KERNEL move(const Arguments arguments) {
  constexpr int columns = Arguments::run_width, rows = Arguments::run_height;
  const auto& target = arguments.target;
  const auto [left, top] = thread_position(arguments);
  if (left >= target.width) return;
  float4 pixels[rows][columns];
#pragma unroll
  for (int i = 0; i < rows * columns; ++i) {
    const int x = min(left + i % columns, target.width - 1), y = min(top + i / columns, target.height - 1);
    pixels[i / columns][i % columns] = arguments.source.load(arguments.start_x + x * arguments.across_x + y * arguments.down_x,
                                                             arguments.start_y + x * arguments.across_y + y * arguments.down_y);
  }
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (top + row < target.height) target.store_run(left, top + row, pixels[row]);
}

KERNEL warp(const Arguments arguments) {
  for_warped_pixels<0>(arguments, arguments.origin, arguments.empty_outside,
                       [&](int x, int y, const auto& bicubic) { return bicubic(arguments.origin(x, y)); });
}
