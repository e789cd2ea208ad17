// Cubic B-spline reduction and enlargement. Reduced sample k lies at pixel (k - 2) * factor.
#include "framework/pixels.cuh"

DEVICE constexpr float spline(float position) {
  const float distance = position < 0 ? -position : position, rest = 2.0f - distance;
  if (distance < 1.0f) return 2.0f / 3 + distance * distance * (0.5f * distance - 1.0f);
  return rest > 0.0f ? rest * rest * rest * (1.0f / 6) : 0.0f;
}

KERNEL reduce(const Arguments arguments) {
  constexpr int factor = Arguments::factor, rows = Arguments::run_height;
  constexpr int columns = Arguments::threads / factor - 3;
  constexpr int channels = decltype(arguments.source)::channels;
  // One word of padding in 32 spreads strided reads over the banks.
  __shared__ float sums[channels][rows][Arguments::threads + Arguments::threads / 32];
  auto slot = [](int column) { return column + column / 32; };
  auto weight = [](int tap) { return spline(float(tap) / factor - 2.0f) * (1.0f / factor); };
  const int left = blockIdx.x * columns, top = block_row(arguments) * rows;

  float4 column[rows] = {};
  unrolled<1, (rows + 3) * factor>([&](auto step) {
    const float4 pixel = sample_weighted(arguments.source, (left - 4) * factor + threadIdx.x,
                                         (top - 4) * factor + step);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int tap = step - row * factor;
      if (tap > 0 && tap < 4 * factor) column[row] = multiply_add(pixel, weight(tap), column[row]);
    }
  });
#pragma unroll
  for (int i = 0; i < rows * channels; ++i)
    sums[i / rows][i % rows][slot(threadIdx.x)] = channel(column[i % rows], i / rows);
  __syncthreads();

  for (int item = threadIdx.x; item < rows * columns; item += Arguments::threads) {
    const int row = item / columns, x = item % columns;
    if (!inside(arguments.target, left + x, top + row)) continue;
    float4 sum = {};
#pragma unroll
    for (int tap = 1; tap < 4 * factor; ++tap) {
#pragma unroll
      for (int c = 0; c < channels; ++c)
        channel(sum, c) = fmaf(sums[c][row][slot(x * factor + tap)], weight(tap), channel(sum, c));
    }
    arguments.target.store(left + x, top + row, completed<channels>(sum));
  }
}

// A thread walks down its columns, with the four reduced rows around it in registers.
KERNEL enlarge(const Arguments arguments) {
  constexpr int factor = Arguments::factor, length = Arguments::run_width, reach = 4 + (length - 1) / factor;
  const int2 start = thread_position(arguments);
  if (start.x >= arguments.target.width) return;
  // The spline, for one of the four reduced pixels around a pixel.
  auto weight = [](int phase, int tap) {
    const float after = phase * (1.0f / factor), share = tap % 2 ? after : 1.0f - after;
    return tap % 3 ? fmaf(share * share, fmaf(share, 0.5f, -1.0f), 2.0f / 3) : share * share * (share * (1.0f / 6));
  };
  float across[length][4];
#pragma unroll
  for (int i = 0; i < 4 * length; ++i) across[i / 4][i % 4] = weight(unsigned(start.x + i / 4) % factor, i % 4);

  float4 rows[4][length] = {};
  auto take_row = [&](int y) {
    float4 samples[reach];
#pragma unroll
    for (int i = 0; i < reach; ++i) samples[i] = sample(arguments.source, unsigned(start.x) / factor + 1 + i, y);
#pragma unroll
    for (int i = 0; i < length; ++i) {
      rows[0][i] = rows[1][i], rows[1][i] = rows[2][i], rows[2][i] = rows[3][i];
      rows[3][i] = samples[i / factor] * across[i][0];
#pragma unroll
      for (int tap = 1; tap < 4; ++tap) rows[3][i] = multiply_add(samples[i / factor + tap], across[i][tap], rows[3][i]);
    }
  };
#pragma unroll
  for (int row = 1; row < 4; ++row) take_row(start.y / factor + row);
#pragma unroll 1
  for (int top = start.y; top < start.y + Arguments::run_height; top += factor) {
    take_row(unsigned(top) / factor + 4);
#pragma unroll 2
    for (int phase = 0; phase < factor; ++phase) {
      if (top + phase >= arguments.target.height) return;
      float4 run[length];
#pragma unroll
      for (int i = 0; i < length; ++i) {
        run[i] = rows[0][i] * weight(phase, 0);
#pragma unroll
        for (int tap = 1; tap < 4; ++tap) run[i] = multiply_add(rows[tap][i], weight(phase, tap), run[i]);
        run[i] = from_weighted(arguments.target, run[i]);
      }
      arguments.target.store_run(start.x, top + phase, run);
    }
  }
}
