#include "framework/pixels.cuh"
#include "algorithms/scan.cuh"

// A disc is a stack of chords, and a chord's sum is the difference of two running sums. Each
// source row is summed once for all the block's rows. The table of lengths is padded with zeros.
// Sums round by where a block starts, so a tile's blocks start where the whole picture's do.
KERNEL disc_by_chords(const Arguments arguments) {
  constexpr int threads = Arguments::threads, rows = Arguments::run_height, run = 2;
  constexpr int channels = decltype(arguments.source)::channels;
  using Sums = RowSums<threads, float, channels, run, Arguments::guarded>;
  alignas(16) __shared__ float cells[channels][Sums::size];
  Sums sums = {cells};
  const int radius = arguments.radius, centre = threadIdx.x + radius + 1;
  const int left = arguments.first_column + blockIdx.x * threads;
  const int2 position = {left + int(threadIdx.x), thread_position(arguments).y};
  const int first_column = left - radius - 1 + threadIdx.x * run;

  float4 totals[rows] = {}, pixels[run];
  auto fetch = [&](int offset) {
#pragma unroll
    for (int i = 0; i < run; ++i)
      pixels[i] = sample_weighted(arguments.source, first_column + i, position.y + offset);
  };
  fetch(-radius);
  for (int offset = -radius; offset < rows + radius; ++offset) {
    float values[channels][run];
#pragma unroll
    for (int i = 0; i < channels * run; ++i) values[i / run][i % run] = channel(pixels[i % run], i / run);
    fetch(offset + 1);
    sums.take(values, largest_tame);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int length = __ldg(arguments.chords + (rows + radius + offset - row));
      if (length == 0) continue;
      const int end = centre + length / 2;
#pragma unroll
      for (int c = 0; c < channels; ++c) channel(totals[row], c) += sums.between(c, end - length, end);
    }
  }
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (unsigned(position.x) < unsigned(arguments.target.width) && position.y + row < arguments.target.height)
      store_weighted(arguments.target, position.x, position.y + row, completed<channels>(totals[row] * arguments.per_area));
}
