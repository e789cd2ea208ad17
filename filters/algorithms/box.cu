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
  const int radius = arguments.radius, left = arguments.first_column + blockIdx.x * arguments.columns;
  // In a tile, the first blocks start outside.
  const int start = arguments.first_row + block_row(arguments) * arguments.rows;
  const int top = max(start, 0), bottom = min(start + arguments.rows, arguments.target.height);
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
      if (column >= arguments.columns || unsigned(left + column) >= unsigned(arguments.target.width)) continue;
      float4 mean = {};
#pragma unroll
      for (int c = 0; c < channels; ++c)
        channel(mean, c) = sums.between(c, centre - radius - 1, centre + radius) * per_area;
      store_weighted(arguments.target, left + column, y, completed<channels>(mean));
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

// The same for opaque bytes, in whole numbers and several rows at a time. A column's sum fits in
// 16 bits, so a word holds two.
KERNEL box_of_bytes(const Arguments arguments) {
  constexpr int threads = Arguments::threads, rows = Arguments::run_height;
  constexpr int colours = decltype(arguments.source)::channels;
  // By a column's place in its run first, so that neighbouring threads use neighbouring banks.
  __shared__ unsigned sums[colours * rows][4 * threads];
  const auto& source = arguments.source;
  const int radius = arguments.radius, top = block_row(arguments) * arguments.rows;
  const int x = blockIdx.x * arguments.columns + threadIdx.x * 4, last = source.height - 1;
  const bool has_results = threadIdx.x * 4 < arguments.columns && x < source.width;
  auto load = [&](int y, unsigned (&run)[4]) { source.load_words(x - arguments.margin, clamp(y, 0, last), run); };
  auto slot = [&](int offset) { return offset % 4 * threads + offset / 4 + threadIdx.x; };

  unsigned red_blue[4] = {}, green[4] = {};
  auto add = [&](const unsigned (&run)[4], int sign) {
#pragma unroll
    for (int i = 0; i < 4; ++i) red_blue[i] += sign * (run[i] & 0x00ff00ffu), green[i] += sign * (run[i] & 0xff00u);
  };
  unsigned entering[rows][4], leaving[rows][4];
#pragma unroll 8
  for (int y = top - radius - 1; y < top + radius; ++y) load(y, entering[0]), add(entering[0], 1);
  auto ask_for = [&](int y) {
#pragma unroll
    for (int row = 0; row < rows; ++row) load(y + row + radius, entering[row]), load(y + row - radius - 1, leaving[row]);
  };
  ask_for(top);

  for (int y = top; y < min(top + arguments.rows, source.height); y += rows) {
    unsigned own[colours * rows][4], before[colours * rows];
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      add(leaving[row], -1), add(entering[row], 1);
#pragma unroll
      for (int i = 0; i < 4 * colours; ++i) {
        const unsigned column = i < 4 ? red_blue[i % 4] & 65535 : i < 8 ? green[i % 4] >> 8 : red_blue[i % 4] >> 16;
        unsigned& sum = before[colours * row + i / 4];
        own[colours * row + i / 4][i % 4] = sum = i % 4 ? sum + column : column;
      }
    }
    ask_for(y + rows);
    sum_before<threads>(before);
#pragma unroll
    for (int i = 0; i < 4 * colours * rows; ++i) sums[i / 4][slot(i % 4)] = before[i / 4] + own[i / 4][i % 4];
    __syncthreads();
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (!has_results || y + row > last) continue;
      float4 run[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int first = slot(arguments.margin + i - radius - 1), end = slot(arguments.margin + i + radius);
        auto mean = [&](int c) { return int(sums[colours * row + c][end] - sums[colours * row + c][first]) * arguments.unit; };
        run[i] = {mean(0), mean(1 % colours), mean(2 % colours), 1.0f};
      }
      arguments.target.store_run(x, y + row, run);
    }
  }
}
