#include "algorithms/ranks.cuh"

// The largest whole number whose square is at most `square`, by counting, for constants.
DEVICE constexpr int whole_root(int square) {
  return (square >= 1) + (square >= 4) + (square >= 9) + (square >= 16);
}

// A thread filters several pixels of a column, so that each read from shared memory serves as many taps.
// Where the block's neighbourhood does not fit, it is loaded in several slices of columns.
KERNEL bilateral(const Arguments arguments) {
  constexpr int rows = Arguments::run_height, fixed = Arguments::fixed_radius;
  constexpr int tile_width = Arguments::block_width, tile_height = Arguments::block_height * rows;
  constexpr int capacity = fixed ? (tile_width + 2 * fixed) * (tile_height + 2 * fixed) : 2816;
  __shared__ float4 tile[capacity];
  const int radius = fixed ? fixed : arguments.radius;
  const int height = tile_height + 2 * radius, pitch = min(capacity / height, tile_width + 2 * radius);
  const int slice = pitch - tile_width + 1;
  const int2 position = thread_position(arguments);
  const int left = blockIdx.x * tile_width, top = block_row(arguments) * tile_height;
  // Opaque bytes carry their packed word in place of alpha.
  constexpr bool packed = holds<decltype(arguments.source), uchar4>;
  // A value for missing data must stay finite, or its weight of 0 would make NaN.
  constexpr bool may_overflow = !decltype(arguments.source)::finite;
  constexpr float largest = 1e33f;
  auto scaled = [&](int x, int y) {
    if constexpr (packed) {
      const unsigned word = sample_at_depth<uchar4>(arguments.source, x, y);
      return with_alpha(colour_of(Format<uchar4>::unpack(word)), __uint_as_float(word & 0xffffffu));
    } else {
      const float4 pixel = sample_weighted(arguments.source, x, y);
      float3 colour = colour_of(pixel) * arguments.scale;
      if constexpr (may_overflow) colour = each(colour, [](float value) { return fminf(fmaxf(value, -largest), largest); });
      return with_alpha(colour, pixel.w);
    }
  };
  const float per_level = arguments.scale * (1.0f / 255), bias = -integer_bias * per_level;
  auto distance_of = [&](float4 a, float4 b) {
    const unsigned levels = sum_of_differences(__float_as_uint(a.w), __float_as_uint(b.w), integer_bias_bits);
    if (packed) return fmaf(__uint_as_float(levels), per_level, bias);
    return fabsf(a.x - b.x) + fabsf(a.y - b.y) + fabsf(a.z - b.z);
  };

  float4 centre[rows], sum[rows] = {};
  float total[rows] = {};
#pragma unroll
  for (int row = 0; row < rows * !fixed; ++row) centre[row] = scaled(position.x, position.y + row);

  auto add_column = [&](const float4* column, int dx, auto reach) {
    // The window's rows take turns in these, so no value has to move.
    float4 window[rows];
    column -= reach * pitch;
#pragma unroll
    for (int row = 0; row < rows - 1; ++row, column += pitch) window[row] = *column;
    const float aside = dx * dx * arguments.falloff;
    float dy = -reach;
    auto add_step = [&](int turn) {
      window[(turn + rows - 1) % rows] = *column;
      const float nearness = fmaf(dy * dy, arguments.falloff, aside);
      column += pitch, dy += 1.0f;
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const float4 other = window[(turn + row) % rows];
        const float distance = distance_of(other, centre[row]);
        const float weight = fast_exp2(fmaf(-distance, distance, nearness));
        sum[row] = multiply_add(other, weight, sum[row]);
        total[row] += weight;
      }
    };
#pragma unroll(fixed ? 2 * fixed + 1 : 1)
    for (int left_over = 2 * reach;; left_over -= rows) {
#pragma unroll
      for (int turn = 0; turn < rows; turn += 2) {
        add_step(turn);
        if (turn == left_over) return;
        add_step(turn + 1);
      }
    }
  };

  for (int first = -radius; first <= radius; first += slice) {
    if (first > -radius) __syncthreads();
    const float per_row = 1.0f / pitch;
#pragma unroll 4
    for (int i = threadIdx.y * tile_width + threadIdx.x; i < pitch * height; i += Arguments::threads) {
      const int row = fixed ? i / pitch : int((i + 0.5f) * per_row);
      tile[i] = scaled(left + first + i - row * pitch, top - radius + row);
    }
    __syncthreads();
    const float4* own = tile + (threadIdx.y * rows + radius) * pitch + threadIdx.x;
    if constexpr (fixed > 0) {
#pragma unroll
      for (int row = 0; row < rows; ++row) centre[row] = own[row * pitch + fixed];
      unrolled<-fixed, fixed + 1>([&](auto dx) {
        add_column(own + dx + fixed, dx, Index<whole_root(fixed * fixed - decltype(dx){} * decltype(dx){})>{});
      });
    } else {
      for (int dx = first; dx < first + slice && dx <= radius; ++dx)
        add_column(own + dx - first, dx, int(fast_sqrt(radius * radius - dx * dx + 0.5f)));
    }
  }

  const float unscale = packed ? 1.0f : 1.0f / arguments.scale;
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    if (!inside(arguments.target, position.x, position.y + row)) return;
    if (may_overflow && fabsf(centre[row].x) == largest) {
      const float4 own = sample_weighted(arguments.source, position.x, position.y + row);
      store_weighted(arguments.target, position.x, position.y + row, own);
      continue;
    }
    const float4 mean = sum[row] * __fdividef(1.0f, total[row]);
    store_weighted(arguments.target, position.x, position.y + row,
                   with_alpha(colour_of(mean) * unscale, packed ? 1.0f : mean.w));
  }
}
