#include "framework/pixels.cuh"
#include "algorithms/scan.cuh"

// Threads slide sums down their columns. A row's means are differences of those sums' running sums.
KERNEL box_by_running_sums(const Arguments arguments) {
  using Source = decltype(arguments.source);
  using Sum = typename Arguments::Sum;
  constexpr int run = Arguments::run_width, threads = Arguments::threads, channels = Source::channels;
  constexpr bool guarded = Arguments::guarded;
  using Sums = RowSums<threads, Sum, channels, run, guarded>;
  alignas(16) __shared__ Sum cells[channels][Sums::size];
  Sums sums = {cells};
  // A power of two, which changes no digit and keeps a window of the largest floats finite.
  constexpr float unit = guarded ? 1.0f / (1 << 20) : 1.0f;
  const int radius = arguments.radius, left = blockIdx.x * arguments.columns;
  const int top = block_row(arguments) * arguments.rows;
  const int bottom = min(top + arguments.rows, arguments.target.height);
  const int x = left - arguments.margin + threadIdx.x * run;
  const bool needed = x < arguments.target.width + radius;
  const Sum per_area = Sum(1) / ((2 * radius + 1) * (2 * radius + 1)) / unit;

  Sum columns[channels][run] = {};
  auto add = [&](float4 (&pixels)[run], Sum sign) {
#pragma unroll
    for (int i = 0; i < run; ++i) {
      float4 pixel = weighted<Source>(pixels[i]);
#pragma unroll
      for (int c = 0; c < channels; ++c) columns[c][i] += sign * unit * channel(pixel, c);
    }
  };
  float4 entering[run] = {}, leaving[run] = {};
  auto sum_window = [&](int centre) {
#pragma unroll 4
    for (int y = centre - radius; y <= centre + radius; ++y) {
      sample_run(arguments.source, x, y, entering);
      add(entering, 1);
    }
  };
  if (needed) sum_window(top);

  for (int y = top; y < bottom; ++y) {
    // Asked for here, so that they arrive while the block sums.
    if (needed) {
      sample_run(arguments.source, x, y + radius + 1, entering);
      sample_run(arguments.source, x, y - radius, leaving);
    }
    sums.take(columns, largest_tame * unit * (2 * radius + 1));
#pragma unroll
    for (int i = 0; i < run; ++i) {
      const int column = i * threads + threadIdx.x, centre = column + arguments.margin;
      if (column >= arguments.columns || left + column >= arguments.target.width) continue;
      float4 mean = {};
#pragma unroll
      for (int c = 0; c < channels; ++c)
        channel(mean, c) = sums.between(c, centre - radius - 1, centre + radius) * per_area;
      store_weighted(arguments.target, left + column, y, mean);
    }
    add(entering, 1);
    add(leaving, -1);
    if constexpr (guarded) {
      // A value that dwarfs the rest of its column has swallowed it, so the column starts afresh.
      bool is_spoilt = false;
#pragma unroll
      for (int i = 0; i < channels * run; ++i) {
        const float size = fabsf(channel(leaving[i % run], i / run));
        is_spoilt |= size > largest_tame && size * unit * 8 > fabsf(float(columns[i / run][i % run]));
      }
      if (is_spoilt) {
#pragma unroll
        for (int i = 0; i < channels * run; ++i) columns[i / run][i % run] = 0;
        sum_window(y + 1);
      }
    }
  }
}
