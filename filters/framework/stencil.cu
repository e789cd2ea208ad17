#include "framework/pixels.cuh"

KERNEL map_stencil(const Arguments arguments) {
  constexpr int columns = Arguments::run_width, rows = Arguments::run_height;
  const auto [x, top] = thread_position(arguments);
  if (!inside(arguments.source, x, top)) return;

  float4 pixels[rows + 2][columns + 2];
#pragma unroll
  for (int row = 0; row < rows + 2; ++row) {
    float4 run[columns];
    sample_run(arguments.source, x, top + row - 1, run);
#pragma unroll
    for (int i = 0; i < columns; ++i) pixels[row][i + 1] = run[i];
    pixels[row][0] = sample(arguments.source, x - 1, top + row - 1);
    pixels[row][columns + 1] = sample(arguments.source, x + columns, top + row - 1);
  }

#pragma unroll
  for (int row = 0; row < rows; ++row) {
    float4 run[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) {
      run[i].w = pixels[row + 1][i + 1].w;
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        float around[3][3];
#pragma unroll
        for (int k = 0; k < 9; ++k) around[k / 3][k % 3] = channel(pixels[row + k / 3][i + k % 3], c);
        channel(run[i], c) = arguments.stencil(around);
      }
    }
    if (top + row < arguments.target.height) arguments.target.store_run(x, top + row, run);
  }
}
