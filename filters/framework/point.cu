// Any number of point filters in one pass.
#include "framework/pixels.cuh"

template <typename Members>
struct End : Members {
  DEVICE float3 operator()(float3 colour, int, int) const { return colour; }
};

template <typename Members>
struct Link : Members {
  DEVICE float3 operator()(float3 colour, int x, int y) const {
    if (this->mix.opacity > 0.0f) {
      const float3 mapped = this->map(colour, Site{this->canvas, this->canvas.left + x, this->canvas.top + y});
      colour = this->mix.opacity < 1.0f ? this->mix(colour, mapped) : mapped;
    }
    return this->rest(colour, x, y);
  }
};

KERNEL map_points(const Arguments arguments) {
  using Source = decltype(arguments.source);
  constexpr int columns = Arguments::run_width, rows = Arguments::run_height;
  const auto [x, top] = thread_position(arguments);

  typename Source::Word words[rows][columns];
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    arguments.source.load_words(x, min(top + row, arguments.source.height - 1), words[row]);
    prefetch_mask(arguments.target, x, top + row, 0);
  }

  // 8-bit values have 256 results a channel, so each thread works out one and all look them up.
  __shared__ float table[3][Arguments::has_table ? 256 : 1];
  if constexpr (Arguments::has_table) {
    static_assert(Arguments::threads == 256);
    const int level = threadIdx.y * Arguments::block_width + threadIdx.x;
    const float3 entry = arguments.tabled(grey(level * (1.0f / 255)), 0, 0);
    table[0][level] = entry.x, table[1][level] = entry.y, table[2][level] = entry.z;
    __syncthreads();
  }

#pragma unroll
  for (int row = 0; row < rows; ++row) {
    if (!inside(arguments.source, x, top + row)) return;
    float4 run[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) {
      const auto word = words[row][i];
      const float4 pixel = Source::unpack(word);
      float3 colour = colour_of(pixel);
      if constexpr (Arguments::has_table)
        colour = {table[0][word & 255], table[1][word >> 8 & 255], table[2][word >> 16 & 255]};
      run[i] = with_alpha(arguments.rest(colour, x + i, top + row), pixel.w);
    }
    arguments.target.store_run(x, top + row, run);
  }
}
