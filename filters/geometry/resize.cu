#include "framework/pixels.cuh"

// Four neighbouring results along an axis share one window of the source. `weights` has a quad for
// each place in it. A thread takes four lines at once, so whatever it reads serves four sums.
template <typename Members>
struct Windows : Members {
  DEVICE int start(int group) const { return __ldg(this->starts + group); }

  DEVICE float4 quad(int group, int index) const { return __ldg(this->weights + (long long)index * this->count + group); }

  // Over the places from `first` up to `end`, as far as they lie in the window that starts at `own`.
  // `read` gives the lines' values in each channel, and returns their weights.
  template <int AtOnce, int Channels, typename Read>
  DEVICE void add(int own, int first, int end, Read read, float4 (&sums)[4][Channels]) const {
    first = max(first, own), end = min(end, own + this->length);
#pragma unroll(QUICK_BUILD ? 1 : AtOnce)
    for (int place = first; place < end; ++place) {
      float4 lines[Channels], quad = read(place, lines);
#pragma unroll
      for (int i = 0; i < 4 * Channels; ++i) sums[i % 4][i / 4] = multiply_add(lines[i / 4], channel(quad, i % 4), sums[i % 4][i / 4]);
    }
  }
};

// A block makes four bands of four rows. It sums down a stretch of the source's columns into shared
// memory, and from there along the rows.
KERNEL resample(const Arguments arguments) {
  using Source = decltype(arguments.source);
  constexpr int channels = Source::channels, stretch = Arguments::threads;
  // A column's four rows. The gaps spread the threads over the banks.
  __shared__ float4 cells[channels][4][stretch + stretch / 8 + 2];
  auto slot = [](unsigned column) { return column + column / 8; };
  const auto& source = arguments.source;
  const auto& across = arguments.across;
  const auto& target = arguments.target;
  const int first_band = 4 * block_row(arguments), first_group = blockIdx.x * arguments.groups;
  const int last_group = min(first_group + arguments.groups, across.count) - 1;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, band = threadIdx.x % 4, group = first_group + threadIdx.x / 4;
  const bool has_results = group <= last_group && first_band + band < arguments.down.count;
  // Wide pixels coalesce only one to a thread.
  auto column = [&](int line) { return Arguments::narrow ? 4 * lane + line : lane + 32 * line; };

  float4 results[4][channels] = {};
  const int start = across.start(first_group) / 4 * 4, end = across.start(last_group) + across.length;
  const int own_start = across.start(min(group, last_group)), top = arguments.down.start(min(first_band + warp, arguments.down.count - 1));
  // The sums along the rows would wait for each weight, so those are fetched first where they fit.
  __shared__ float4 quads[Arguments::fits ? Arguments::most_quads : 1];
#pragma unroll 1
  for (int index = band; Arguments::fits && group <= last_group && index < across.length; index += 4)
    copy_in_background(quads + index * arguments.groups + group - first_group, across.weights + (long long)index * across.count + group);
  // Where one stretch is enough, the results need no registers during the sums down.
  for (int left = start; Arguments::fits || left < end; left += stretch) {
    if (left > start) __syncthreads();
    if (first_band + warp < arguments.down.count && left + column(0) < end) {
      auto read = [&](int y, float4 (&lines)[channels]) {
        typename Source::Word words[4];
        if constexpr (Arguments::narrow) source.load_words(left + column(0), y, words);
#pragma unroll
        for (int line = 0; line < 4; ++line) {
          if constexpr (!Arguments::narrow) words[line] = source.read(min(left + column(line), end - 1), y);
          float4 pixel = weighted<Source>(made_finite<Source>(Source::unpack(words[line])));
#pragma unroll
          for (int c = 0; c < channels; ++c) channel(lines[c], line) = channel(pixel, c);
        }
        return arguments.down.quad(first_band + warp, y - top);
      };
      float4 sums[4][channels] = {};
      arguments.down.template add<Arguments::rows_at_once>(top, 0, source.height, read, sums);
#pragma unroll
      for (int i = 0; i < 4 * channels; ++i) {
        auto in_row = [&](int row) { return channel(sums[row][i / 4], i % 4); };
        cells[i / 4][warp][slot(column(i % 4))] = {in_row(0), in_row(1), in_row(2), in_row(3)};
      }
    }
    wait_for_copies();
    __syncthreads();
    auto read = [&](int x, float4 (&lines)[channels]) {
#pragma unroll
      for (int c = 0; c < channels; ++c) lines[c] = cells[c][band][slot(x - left)];
      return Arguments::fits ? quads[(x - own_start) * arguments.groups + group - first_group] : across.quad(group, x - own_start);
    };
    if (has_results) across.template add<2>(own_start, left, left + stretch, read, results);
    if (Arguments::fits) break;
  }
  auto finished = [&](float4 (&own)[channels], int row) {
    float4 pixel = {};
#pragma unroll
    for (int c = 0; c < channels; ++c) channel(pixel, c) = channel(own[c], row);
    return from_weighted(target, completed<channels>(pixel));
  };
  if constexpr (Arguments::narrow_target) {
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      const float4 run[] = {finished(results[0], row), finished(results[1], row), finished(results[2], row), finished(results[3], row)};
      if (const int y = 4 * (first_band + band) + row; has_results && y < target.height) target.store_run(4 * group, y, run);
    }
  } else {
    // The results are dealt out again, a column to a thread.
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4 * channels; ++i) cells[i / 4][band][slot(threadIdx.x / 4 * 4 + i % 4)] = results[i % 4][i / 4];
    __syncthreads();
    const int x = 4 * first_group + threadIdx.x;
    if (x / 4 > last_group) return;
#pragma unroll
    for (int row = 0; row < 16; ++row) {
      float4 own[channels];
#pragma unroll
      for (int c = 0; c < channels; ++c) own[c] = cells[c][row / 4][slot(threadIdx.x)];
      if (inside(target, x, 4 * first_band + row)) target.store(x, 4 * first_band + row, finished(own, row % 4));
    }
  }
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
