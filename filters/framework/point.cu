// Any number of point filters in one pass.
#include "framework/pixels.cuh"

// A chain maps the colours of a run in place, so that it branches once for all of them.
template <typename Members>
struct End : Members {
  template <int Length>
  DEVICE void operator()(float3 (&)[Length], int, int) const {}
};

template <typename Members>
struct Unmixed : Members {
  static constexpr float opacity = 1.0f;
  DEVICE float3 operator()(float3, float3 above) const { return above; }
};

template <typename Members>
struct Link : Members {
  template <int Length>
  DEVICE void operator()(float3 (&colours)[Length], int x, int y) const {
    if (this->mix.opacity > 0.0f) {
      float3 mapped[Length];
#pragma unroll
      for (int i = 0; i < Length; ++i)
        mapped[i] = this->map(colours[i], Site{this->canvas, this->canvas.left + x + i, this->canvas.top + y});
      if (this->mix.opacity < 1.0f) {
#pragma unroll
        for (int i = 0; i < Length; ++i) mapped[i] = this->mix(colours[i], mapped[i]);
      }
#pragma unroll
      for (int i = 0; i < Length; ++i) colours[i] = mapped[i];
    }
    this->rest(colours, x, y);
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
    float3 entry[1] = {grey(level * (1.0f / 255))};
    arguments.tabled(entry, 0, 0);
    table[0][level] = entry[0].x, table[1][level] = entry[0].y, table[2][level] = entry[0].z;
    __syncthreads();
  }

#pragma unroll
  for (int row = 0; row < rows; ++row) {
    if (!inside(arguments.source, x, top + row)) return;
    float3 colours[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) {
      const auto word = words[row][i];
      colours[i] = colour_of(Source::unpack(word));
      if constexpr (Arguments::has_table)
        colours[i] = {table[0][word & 255], table[1][word >> 8 & 255], table[2][word >> 16 & 255]};
    }
    arguments.rest(colours, x, top + row);
    float4 run[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) run[i] = with_alpha(colours[i], Source::unpack(words[row][i]).w);
    arguments.target.store_run(x, top + row, run);
  }
}
