#include "framework/pixels.cuh"

// Each thread sums down one column in registers. The block then sums along the rows, four
// neighbouring results to a thread, from shared memory.
KERNEL separable(const Arguments arguments) {
  constexpr int radius = Arguments::radius, rows = Arguments::run_height;
  constexpr int channels = decltype(arguments.source)::channels;
  constexpr int runs = Arguments::columns / 4;
  __shared__ float4 sums[channels][rows][Arguments::threads / 4];
  const int left = blockIdx.x * Arguments::columns, top = block_row(arguments) * rows;
  auto tap = [&](int offset) { return arguments.taps[offset < 0 ? -offset : offset]; };

  float4 column[rows];
#pragma unroll
  for (int source_row = -radius; source_row < rows + radius; ++source_row) {
    const float4 pixel =
        sample_weighted(arguments.source, left - radius + threadIdx.x, top + source_row);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int offset = source_row - row;
      if (offset == -radius) column[row] = pixel * tap(offset);
      if (offset > -radius && offset <= radius)
        column[row] = multiply_add(pixel, tap(offset), column[row]);
      if (offset == radius) {
#pragma unroll
        for (int c = 0; c < channels; ++c)
          reinterpret_cast<float*>(sums[c][row])[threadIdx.x] = channel(column[row], c);
      }
    }
  }
  __syncthreads();

  for (int item = threadIdx.x; item < rows * runs; item += Arguments::threads) {
    const int row = item / runs, run = item % runs;
    const int x = left + run * 4, y = top + row;
    if (!inside(arguments.target, x, y)) continue;
    float4 results[4] = {};
#pragma unroll
    for (int c = 0; c < channels; ++c) {
#pragma unroll
      for (int quad = 0; quad < (2 * radius + 7) / 4; ++quad) {
        float4 values = sums[c][row][run + quad];
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          const int offset = quad * 4 + i / 4 - radius - i % 4;
          float& result = channel(results[i % 4], c);
          if (offset >= -radius && offset <= radius)
            result = fmaf(channel(values, i / 4), tap(offset), result);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) results[i] = from_weighted(arguments.target, results[i]);
    arguments.target.store_run(x, y, results);
  }
}
