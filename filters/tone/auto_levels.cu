#include "algorithms/histogram.cuh"
#include "algorithms/no_data.cuh"
#include "algorithms/ranks.cuh"

// A value as a word that orders as it does.
template <typename Form>
DEVICE unsigned key_of(float value) { return Form::is_float ? ordered_bits(value) : to_level<Form::levels - 1>(value); }

// Counts one byte of the keys: for each end, of those that begin as it does.
template <typename Members>
struct ValueBinner : Members {
  template <typename Count>
  DEVICE void operator()(float4 pixel, Count count) const {
    if (pixel.w <= 0.0f) return;
#pragma unroll
    for (int c = 0; c < Members::colours; ++c) {
      const unsigned key = key_of<Members>(channel(pixel, c)) >> Members::shift;
      if (Members::is_first || key >> 8 == __ldg(this->ends)) count(key & 255);
      if (!Members::is_first && key >> 8 == __ldg(this->ends + 2)) count(256 + (key & 255));
    }
  }
};

// One block for each end, which it makes a byte longer.
KERNEL find_percentiles(const Arguments arguments) {
  constexpr bool is_first = Arguments::is_first;
  const unsigned count = arguments.counts[!is_first * blockIdx.x * 256 + threadIdx.x];
  unsigned* end = arguments.ends + 2 * blockIdx.x;
  const unsigned found = is_first ? 0 : end[0], left = is_first ? 0 : end[1];
  const auto sums = block_sums(count);
  const unsigned skipped = (unsigned long long)sums.total * arguments.millionths / 1000000;
  const unsigned rank = !is_first ? left : blockIdx.x ? sums.total - 1 - skipped : skipped;
  if (sums.total == 0 && threadIdx.x == 0) end[0] = end[1] = 0;
  if (rank - sums.before < count) end[0] = found << 8 | threadIdx.x, end[1] = rank - sums.before;
}

// Where nothing is given up, one pass is enough. `ends` starts at zero, so the low one is inverted.
KERNEL find_extremes(const Arguments arguments) {
  using Source = decltype(arguments.source);
  constexpr int columns = Arguments::run_width;
  const auto [x, top] = thread_position(arguments);
  __shared__ unsigned block_ends[2];
  if (threadIdx.y == 0 && threadIdx.x < 2) block_ends[threadIdx.x] = 0;
  __syncthreads();
  float low = 3.4028235e38f, high = -low;
#pragma unroll 4
  for (int y = top; y < top + Arguments::run_height; ++y) {
    float4 run[columns];
    sample_run(arguments.source, x, y, run);
#pragma unroll
    for (const float4 pixel : run)
      if (pixel.w > 0.0f && (Source::finite || !is_no_data(pixel)))
        low = fminf(low, smallest(colour_of(pixel))), high = fmaxf(high, largest(colour_of(pixel)));
  }
  unsigned ends[2] = {low <= high ? ~key_of<Arguments>(low) : 0, low <= high ? key_of<Arguments>(high) : 0};
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    for (int by = 16; by > 0; by /= 2) ends[i] = max(ends[i], __shfl_down_sync(~0u, ends[i], by));
    if (threadIdx.x == 0) atomicMax(block_ends + i, ends[i]);
  }
  __syncthreads();
  if (threadIdx.y == 0 && threadIdx.x < 2) atomicMax(arguments.ends + 2 * threadIdx.x, block_ends[threadIdx.x]);
}

template <typename Members>
struct AutoLevels : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    auto value_of = [](unsigned key) {
      return Members::is_float ? from_ordered_bits(key) : key * (1.0f / (Members::levels - 1));
    };
    const float low = value_of(__ldg(this->ends) ^ -Members::is_inverted), high = value_of(__ldg(this->ends + 2));
    if (!(high > low)) return finite_colour(colour);
    return each((finite_colour(colour) - low) * (1.0f / (high - low)),
                [](float value) { return __saturatef(value); });
  }
};
