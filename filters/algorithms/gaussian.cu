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
#pragma unroll
  for (int step = 1; step < (rows + 3) * factor; ++step) {
    const float4 pixel = sample_weighted(arguments.source, (left - 4) * factor + threadIdx.x,
                                         (top - 4) * factor + step);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int tap = step - row * factor;
      if (tap > 0 && tap < 4 * factor) column[row] = multiply_add(pixel, weight(tap), column[row]);
    }
  }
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
    arguments.target.store(left + x, top + row, sum);
  }
}

// A thread walks down one column, with the four reduced rows around it in registers.
KERNEL enlarge(const Arguments arguments) {
  constexpr int factor = Arguments::factor, cells = Arguments::run_height / factor;
  const int2 start = thread_position(arguments);
  if (start.x >= arguments.target.width) return;
  float across[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) across[i] = spline(start.x % factor * (1.0f / factor) + 1 - i);

  float4 rows[cells + 3];
#pragma unroll
  for (int row = 0; row < cells + 3; ++row) {
    const int y = min(start.y / factor + 1 + row, arguments.source.height - 1);
    const float4* samples = arguments.source.at(start.x / factor + 1, y);
    rows[row] = {};
#pragma unroll
    for (int i = 0; i < 4; ++i)
      rows[row] = multiply_add(arguments.source.unpack(__ldg(samples + i)), across[i], rows[row]);
    if (row < 3) continue;
#pragma unroll
    for (int phase = 0; phase < factor; ++phase) {
      float4 sum = {};
#pragma unroll
      for (int i = 0; i < 4; ++i)
        sum = multiply_add(rows[row - 3 + i], spline(float(phase) / factor + 1 - i), sum);
      const int target_y = start.y + (row - 3) * factor + phase;
      if (target_y < arguments.target.height) store_weighted(arguments.target, start.x, target_y, sum);
    }
  }
}
