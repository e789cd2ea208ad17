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
  auto word = [&](int row, int i) { return i == 0 ? sides[row][0] : i > columns ? sides[row][1] : runs[row][i - 1]; };
  auto pixel = [&](int row, int i) { return made_finite<Source>(Source::unpack(word(row, i))); };
  auto value = [&](int row, int i, int c) {
    if constexpr (Arguments::in_levels) return __uint_as_float(biased_byte(word(row, i), c));
    else {
      float4 own = pixel(row, i);
      return channel(own, c);
    }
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
        for (int k = 0; k < 9; ++k) around[k / 3][k % 3] = value(row + k / 3, i + k % 3, c);
        if constexpr (Arguments::in_levels) channel(run[i], c) = arguments.stencil(around, 1.0f / 255);
        else channel(run[i], c) = arguments.stencil(around);
      }
    }
    if (top + row < arguments.target.height) arguments.target.store_run(x, top + row, run);
  }
}
