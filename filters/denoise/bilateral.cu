#include "framework/pixels.cuh"

// The largest whole number whose square is at most `square`, by counting, for constants.
DEVICE constexpr int whole_root(int square) {
  return (square >= 1) + (square >= 4) + (square >= 9) + (square >= 16);
}

// A thread filters four pixels of a column, so that each read from shared memory serves four taps.
// Where the block's neighbourhood does not fit, it is loaded in several slices of columns.
KERNEL bilateral(const Arguments arguments) {
  constexpr int rows = Arguments::run_height, unrolled = Arguments::unrolled_radius;
  constexpr int tile_width = Arguments::block_width, tile_height = Arguments::block_height * rows;
  constexpr int capacity = unrolled ? (tile_width + 2 * unrolled) * (tile_height + 2 * unrolled) : 2816;
  __shared__ float4 tile[capacity];
  const int radius = unrolled ? unrolled : arguments.radius;
  const int height = tile_height + 2 * radius, pitch = min(capacity / height, tile_width + 2 * radius);
  const int slice = pitch - tile_width + 1;
  const int2 position = thread_position(arguments);
  const int left = blockIdx.x * tile_width, top = block_row(arguments) * tile_height;
  auto scaled = [&](int x, int y) {
    const float4 pixel = sample_weighted(arguments.source, x, y);
    return with_alpha(colour_of(pixel) * arguments.scale, pixel.w);
  };

  float4 centre[rows], sum[rows] = {};
  float total[rows] = {};
#pragma unroll
  for (int row = 0; row < rows; ++row) centre[row] = scaled(position.x, position.y + row);

  auto add_column = [&](const float4* column, int dx, int reach) {
    float4 window[rows];
#pragma unroll
    for (int row = 1; row < rows; ++row) window[row] = column[(row - 1 - reach) * pitch];
    float dy = -reach;
#pragma unroll(unrolled ? 2 * unrolled + 1 : rows)
    for (int step = -reach; step <= reach; ++step, dy += 1.0f) {
#pragma unroll
      for (int row = 0; row < rows - 1; ++row) window[row] = window[row + 1];
      window[rows - 1] = column[(step + rows - 1) * pitch];
      const float nearness = fmaf(dy, dy, dx * dx) * arguments.falloff;
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const float4 change = window[row] - centre[row];
        const float distance = fabsf(change.x) + fabsf(change.y) + fabsf(change.z);
        const float weight = fast_exp2(fmaf(-distance, distance, nearness));
        sum[row] = multiply_add(window[row], weight, sum[row]);
        total[row] += weight;
      }
    }
  };

  for (int first = -radius; first <= radius; first += slice) {
    if (first > -radius) __syncthreads();
    const float per_row = 1.0f / pitch;
#pragma unroll 4
    for (int i = threadIdx.y * tile_width + threadIdx.x; i < pitch * height; i += Arguments::threads) {
      const int row = unrolled ? i / pitch : int((i + 0.5f) * per_row);
      tile[i] = scaled(left + first + i - row * pitch, top - radius + row);
    }
    __syncthreads();
    const float4* own = tile + (threadIdx.y * rows + radius) * pitch + threadIdx.x;
    if constexpr (unrolled > 0) {
#pragma unroll
      for (int dx = -unrolled; dx <= unrolled; ++dx)
        add_column(own + dx + unrolled, dx, whole_root(unrolled * unrolled - dx * dx));
    } else {
      for (int dx = first; dx < first + slice && dx <= radius; ++dx)
        add_column(own + dx - first, dx, int(fast_sqrt(radius * radius - dx * dx + 0.5f)));
    }
  }

  const float unscale = 1.0f / arguments.scale;
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    if (!inside(arguments.target, position.x, position.y + row)) return;
    const float4 mean = sum[row] * __fdividef(1.0f, total[row]);
    store_weighted(arguments.target, position.x, position.y + row,
                   with_alpha(colour_of(mean) * unscale, mean.w));
  }
}
