#include "algorithms/rows.cuh"

template <int First, int End, typename Body>
DEVICE void unrolled_unless_quick(const Body& body) {
  if constexpr (QUICK_BUILD) for (int i = First; i < End; ++i) body(i);
  else unrolled<First, End>(body);
}

// Each thread sums down one column in registers. The block then sums along the rows, four
// neighbouring results to a thread, from shared memory.
KERNEL separable(const Arguments arguments) {
  constexpr int radius = Arguments::radius, rows = Arguments::run_height;
  constexpr int channels = decltype(arguments.source)::channels;
  __shared__ float4 sums[channels][rows][Arguments::threads / 4];
  const int left = blockIdx.x * Arguments::columns, top = block_row(arguments) * rows;
  auto tap = [&](int offset) { return arguments.taps[offset < 0 ? -offset : offset]; };

  float4 column[rows];
  unrolled_unless_quick<-radius, rows + radius>([&](auto source_row) {
    const float4 pixel = sample_weighted(arguments.source, left - radius + threadIdx.x, top + source_row);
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
  });

  auto sum_run = [&](int row, int run, float4 (&results)[channels]) {
#pragma unroll
    for (int c = 0; c < channels; ++c) {
      results[c] = {};
      unrolled_unless_quick<0, (2 * radius + 7) / 4>([&](auto quad) {
        float4 values = sums[c][row][run + quad];
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          const int offset = quad * 4 + i / 4 - radius - i % 4;
          float& result = channel(results[c], i % 4);
          if (offset >= -radius && offset <= radius)
            result = fmaf(channel(values, i / 4), tap(offset), result);
        }
      });
    }
  };
  along_rows<float>(arguments, sums, sum_run, [&](int x, int y, const auto& values) {
    float4 pixels[length_of<decltype(values)>] = {};
#pragma unroll
    for (int i = 0; i < length_of<decltype(values)>; ++i) {
#pragma unroll
      for (int c = 0; c < channels; ++c) channel(pixels[i], c) = values[i][c];
      pixels[i] = from_weighted(arguments.target, pixels[i]);
    }
    arguments.target.store_run(x, y, pixels);
  });
}
