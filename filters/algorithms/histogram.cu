#include "algorithms/no_data.cuh"

template <typename Members>
struct LumaBinner : Members {
  template <typename Count>
  DEVICE void operator()(float4 pixel, Count count) const {
    if (pixel.w > 0.0f) count(to_level<Members::levels - 1>(this->canvas.luma(colour_of(pixel))));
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

KERNEL count_bins(const Arguments arguments) {
  constexpr bool in_shared = Arguments::bins == Arguments::threads;
  constexpr int rows = Arguments::run_height;
  __shared__ unsigned block_counts[Arguments::threads];
  const int thread = threadIdx.y * Arguments::block_width + threadIdx.x;
  const int tile_x = blockIdx.x / arguments.blocks_across;
  const int tile_y = block_row(arguments) / arguments.blocks_down;
  const int column = blockIdx.x % arguments.blocks_across * Arguments::block_width + threadIdx.x;
  const int top = (block_row(arguments) % arguments.blocks_down * Arguments::block_height + threadIdx.y) * rows;
  unsigned* counts = arguments.counts + (tile_y * arguments.tiles + tile_x) * Arguments::bins;

  block_counts[thread] = 0;
  __syncthreads();
  if (column < arguments.tile_width) {
    const int x = reflected(tile_x * arguments.tile_width + column, arguments.source.width);
#pragma unroll 8
    for (int row = top; row < min(top + rows, arguments.tile_height); ++row) {
      const int y = reflected(tile_y * arguments.tile_height + row, arguments.source.height);
      float4 pixel = sample(arguments.source, x, y);
      if (!decltype(arguments.source)::finite && is_no_data(pixel)) pixel.w = 0.0f;
      arguments.binner(pixel,
                       [&](int bin) { atomicAdd((in_shared ? block_counts : counts) + bin, 1u); });
    }
  }
  __syncthreads();
  if (in_shared && block_counts[thread]) atomicAdd(counts + thread, block_counts[thread]);
}
