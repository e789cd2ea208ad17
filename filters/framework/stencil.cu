#include "framework/pixels.cuh"

KERNEL map_stencil(const Arguments arguments) {
  using Source = decltype(arguments.source);
  constexpr int columns = Arguments::run_width, rows = Arguments::run_height;
  const Source& source = arguments.source;
  const auto [x, top] = thread_position(arguments);
  if (!inside(source, x, top)) return;

  // All are asked for before any is used, so that they arrive together.
  typename Source::Word runs[rows + 2][columns], sides[rows + 2][2];
#pragma unroll
  for (int row = 0; row < rows + 2; ++row) {
    const int y = row_from(source, top, row - 1);
    source.load_words(x, y, runs[row]);
    sides[row][0] = source.read(max(x - 1, 0), y);
    sides[row][1] = source.read(min(x + columns, source.width - 1), y);
  }
  auto pixel = [&](int row, int i) {
    const auto word = i == 0 ? sides[row][0] : i > columns ? sides[row][1] : runs[row][i - 1];
    return made_finite<Source>(Source::unpack(word));
  };

#pragma unroll
  for (int row = 0; row < rows; ++row) {
    float4 run[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) {
      run[i].w = pixel(row + 1, i + 1).w;
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        float around[3][3];
#pragma unroll
        for (int k = 0; k < 9; ++k) {
          float4 neighbour = pixel(row + k / 3, i + k % 3);
          around[k / 3][k % 3] = channel(neighbour, c);
        }
        channel(run[i], c) = arguments.stencil(around);
      }
    }
    if (top + row < arguments.target.height) arguments.target.store_run(x, top + row, run);
  }
}
