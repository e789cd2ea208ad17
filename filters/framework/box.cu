#include "framework/pixels.cuh"
#include "framework/scan.cuh"

// Threads slide sums down their columns. A row's means are differences of those sums' running sums.
KERNEL box_by_running_sums(const Arguments arguments) {
  using Source = decltype(arguments.source);
  using Sum = typename Arguments::Sum;
  constexpr int run = Arguments::run_width, threads = Arguments::threads, channels = Source::channels;
  alignas(16) __shared__ Sum sums[channels][threads * run];
  const int radius = arguments.radius, left = blockIdx.x * arguments.columns;
  const int top = block_row(arguments) * arguments.rows;
  const int bottom = min(top + arguments.rows, arguments.target.height);
  const int x = left - arguments.margin + threadIdx.x * run;
  const bool needed = x < arguments.target.width + radius;
  const Sum per_area = Sum(1) / ((2 * radius + 1) * (2 * radius + 1));

  Sum columns[channels][run] = {};
  auto add = [&](float4 (&pixels)[run], Sum sign) {
#pragma unroll
    for (int i = 0; i < run; ++i) {
      float4 pixel = weighted<Source>(pixels[i]);
#pragma unroll
      for (int c = 0; c < channels; ++c) columns[c][i] += sign * channel(pixel, c);
    }
  };
  float4 entering[run] = {}, leaving[run] = {};
  if (needed) {
#pragma unroll 4
    for (int y = top - radius; y <= top + radius; ++y) {
      sample_run(arguments.source, x, y, entering);
      add(entering, 1);
    }
  }

  for (int y = top; y < bottom; ++y) {
    // Asked for here, so that they arrive while the block sums.
    if (needed) {
      sample_run(arguments.source, x, y + radius + 1, entering);
      sample_run(arguments.source, x, y - radius, leaving);
    }
    running_sums<threads>(columns, sums);
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const int column = i * threads + threadIdx.x, centre = column + arguments.margin;
      if (column >= arguments.columns || left + column >= arguments.target.width) continue;
      float4 mean = {};
#pragma unroll
      for (int c = 0; c < channels; ++c)
        channel(mean, c) = (sums[c][centre + radius] - sums[c][centre - radius - 1]) * per_area;
      store_weighted(arguments.target, left + column, y, mean);
    }
    add(entering, 1);
    add(leaving, -1);
  }
}
