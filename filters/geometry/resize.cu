#include "framework/pixels.cuh"

// Four neighbouring results along an axis share one window of the source. `weights` has a quad for
// each place in it, so each value that is read serves all four.
template <typename Members>
struct Windows : Members {
  DEVICE int start(int group) const { return __ldg(this->starts + group); }

  // Over the places from `first` up to `end`, as far as they lie in the window.
  template <typename Read>
  DEVICE void add(int group, int first, int end, Read read, float4 (&sums)[4]) const {
    const int own = start(group);
    const float4* quads = this->weights + (long long)group * this->length - own;
#pragma unroll 6
    for (int place = max(first, own); place < min(end, own + this->length); ++place) {
      float4 quad = __ldg(quads + place);
      const float4 pixel = read(place);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] = multiply_add(pixel, channel(quad, i), sums[i]);
    }
  }
};

// A block makes eight rows. It sums down a stretch of the source's columns into shared memory, and
// from there along the rows.
KERNEL resample(const Arguments arguments) {
  constexpr int rows = 8, stretch = Arguments::threads;
  // The odd length puts the rows in different banks.
  __shared__ Cell<decltype(arguments.source)::channels> cells[rows][stretch + 1];
  const auto& across = arguments.across;
  const auto& target = arguments.target;
  const int top = block_row(arguments) * rows, halves = target.height - top > 4 ? 2 : 1;
  const int first_group = blockIdx.x * arguments.groups, last_group = min(first_group + arguments.groups - 1, (target.width - 1) / 4);
  const int row = threadIdx.x % rows, group = first_group + threadIdx.x / rows;
  const bool has_results = group <= last_group && top + row < target.height;

  float4 results[4] = {};
  for (int left = across.start(first_group), end = across.start(last_group) + across.length; left < end; left += stretch) {
    const int columns = min(end - left, stretch);
    for (int item = threadIdx.x; item < columns * halves; item += Arguments::threads) {
      const int half = item >= columns, column = item - half * columns;
      auto read = [&](int y) {
        using Source = decltype(arguments.source);
        return weighted<Source>(made_finite<Source>(arguments.source.load(left + column, y)));
      };
      float4 sums[4] = {};
      arguments.down.add(top / 4 + half, 0, arguments.source.height, read, sums);
#pragma unroll
      for (int i = 0; i < 4; ++i) cells[4 * half + i][column].set(sums[i]);
    }
    __syncthreads();
    if (has_results) across.add(group, left, left + stretch, [&](int x) { return cells[row][x - left].get(); }, results);
    if (left + stretch < end) __syncthreads();
  }
  if (!has_results) return;
#pragma unroll
  for (int i = 0; i < 4; ++i) results[i] = from_weighted(target, results[i]);
  target.store_run(4 * group, top + row, results);
}

KERNEL pick_nearest(const Arguments arguments) {
  constexpr int columns = Arguments::run_width;
  const auto& target = arguments.target;
  const auto [x, top] = thread_position(arguments);
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(target, x, y)) return;
    float4 run[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) {
      const int column = __ldg(arguments.columns + min(x + i, target.width - 1));
      run[i] = from_weighted(target, sample_weighted(arguments.source, column, __ldg(arguments.rows + y)));
    }
    target.store_run(x, y, run);
  }
}
