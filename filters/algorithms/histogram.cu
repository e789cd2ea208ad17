#include "algorithms/histogram.cuh"
#include "algorithms/no_data.cuh"

template <typename Members>
struct LumaBinner : Members {
  template <typename Count>
  DEVICE void operator()(float4 pixel, Count count) const {
    const float luma = Members::is_level ? pixel.x : this->canvas.luma(colour_of(pixel));
    if (pixel.w > 0.0f) count(to_level<Members::levels - 1>(luma));
    else if (Members::black) count(0);
  }
};

// Mirrors about the edge pixels, as OpenCV pads for its tiles.
DEVICE int reflected(int position, int length) {
  if (position < length) return position;
  if (length == 1) return 0;
  position %= 2 * length - 2;
  return position < length ? position : 2 * length - 2 - position;
}

// Scattered additions to the card's memory are slow, and shared memory is too small for 16 bits. So
// a block that `holds` its pixels' bins counts a range of them at a time, two to a word.
KERNEL count_bins(const Arguments arguments) {
  constexpr bool in_shared = Arguments::bins <= 2 * Arguments::threads;
  constexpr int rows = Arguments::run_height, words = Arguments::holds ? 8192 : 2 * Arguments::threads;
  static_assert(4 * rows * Arguments::threads < 65536);
  __shared__ unsigned block_counts[words];
  constexpr int most_held = Arguments::holds ? 4 * rows : 1, at_once = Arguments::holds ? 2 : 4;
  unsigned held[most_held];
#pragma unroll
  for (unsigned& bin : held) bin = Arguments::bins;
  const int thread = threadIdx.y * Arguments::block_width + threadIdx.x;
  const int tile_x = blockIdx.x / arguments.blocks_across;
  const int tile_y = block_row(arguments) / arguments.blocks_down;
  // Runs start at multiples of four in the picture, so the first may begin before its tile.
  const int tile_left = tile_x * arguments.tile_width;
  const int left = tile_left / 4 * 4 + (blockIdx.x % arguments.blocks_across * Arguments::block_width + threadIdx.x) * 4;
  const int top = (block_row(arguments) % arguments.blocks_down * Arguments::block_height + threadIdx.y) * rows;
  unsigned* counts = arguments.counts + (tile_y * arguments.tiles + tile_x) * Arguments::bins;

  for (int word = thread; word < words; word += Arguments::threads) block_counts[word] = 0;
  __syncthreads();
  auto count = [&](float4 pixel, bool is_own) {
    if (!decltype(arguments.source)::finite && is_no_data(pixel)) pixel.w = 0.0f;
    // All move up, since registers cannot be indexed. In an unrolled loop that only renames them.
#pragma unroll
    for (int i = most_held - 1; i > 0; --i) held[i] = held[i - 1];
    held[0] = Arguments::bins;
    if (!is_own) return;
    arguments.binner(pixel, [&](int bin) {
      if constexpr (Arguments::holds) held[0] = bin;
      else atomicAdd((in_shared ? block_counts : counts) + bin, 1u);
    });
  };
  const auto& source = arguments.source;
  const int right = tile_left + arguments.tile_width, tile_top = tile_y * arguments.tile_height;
  const int bottom = min(top + rows, arguments.tile_height);
  if (left >= tile_left && left + 4 <= min(right, source.width) && tile_top + bottom <= source.height) {
#pragma unroll 1
    for (int row = top; row < bottom; row += at_once) {
      float4 runs[at_once][4];
#pragma unroll
      for (int i = 0; i < at_once; ++i) sample_run(source, left, tile_top + row + i, runs[i]);
#pragma unroll
      for (int i = 0; i < 4 * at_once; ++i) count(runs[i / 4][i % 4], row + i / 4 < bottom);
    }
  } else if (left < right) {
#pragma unroll 4
    for (int i = 4 * top; i < 4 * bottom; ++i) {
      const int x = left + i % 4;
      const float4 pixel = sample(source, reflected(x, source.width), reflected(tile_top + i / 4, source.height));
      count(pixel, x >= tile_left && x < right);
    }
  }
  __syncthreads();
  for (int bin = thread; in_shared && bin < Arguments::bins; bin += Arguments::threads)
    if (block_counts[bin]) atomicAdd(counts + bin, block_counts[bin]);

#pragma unroll 1
  for (int first = 0; Arguments::holds && first < Arguments::bins; first += 2 * words) {
    bool has_any = false;
#pragma unroll
    for (int i = 0; i < most_held; ++i)
      if (const unsigned bin = held[i] - first; bin < 2 * words) has_any = true, atomicAdd(block_counts + bin % words, bin < words ? 1u : 65536u);
    if (!__syncthreads_or(has_any)) continue;
#pragma unroll 4
    for (int word = thread; word < words; word += Arguments::threads) {
      const unsigned pair = block_counts[word];
      if (pair & 65535) atomicAdd(counts + first + word, pair & 65535);
      if (pair >> 16) atomicAdd(counts + first + words + word, pair >> 16);
      block_counts[word] = 0;
    }
    __syncthreads();
  }
}

KERNEL sum_parts(const Arguments arguments) {
  const OwnBins<Arguments::levels> bins(arguments.counts, arguments.limit);
  const auto counts = block_sums(bins.own.count);
  const PartTotal total = {counts.total, bins.first_count(counts.before), block_sums(bins.own.moment).total};
  if (threadIdx.x == 0) arguments.parts[blockIdx.x] = total;
}
