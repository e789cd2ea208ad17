#include "algorithms/ranks.cuh"

// The largest whole number whose square is at most `square`, by counting, for constants.
DEVICE constexpr int whole_root(int square) {
  return (square >= 1) + (square >= 4) + (square >= 9) + (square >= 16);
}

// The sum of the differences of two pixels' bytes, plus integer_bias: one instruction.
DEVICE float biased_distance(unsigned a, unsigned b) {
  unsigned sum = integer_bias_bits;
#ifdef __CUDA_ARCH__
  asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  for (int shift = 0; shift < 32; shift += 8) sum += abs(int(a >> shift & 255) - int(b >> shift & 255));
#endif
  return __uint_as_float(sum);
}

// A thread filters four pixels of a column, so that each read from shared memory serves four taps.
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
    if (packed) return fmaf(biased_distance(__float_as_uint(a.w), __float_as_uint(b.w)), per_level, bias);
    return fabsf(a.x - b.x) + fabsf(a.y - b.y) + fabsf(a.z - b.z);
  };

  float4 centre[rows], sum[rows] = {};
  float total[rows] = {};
#pragma unroll
  for (int row = 0; row < rows; ++row) centre[row] = scaled(position.x, position.y + row);

  auto add_column = [&](const float4* column, int dx, auto reach) {
    float4 window[rows];
#pragma unroll
    for (int row = 1; row < rows; ++row) window[row] = column[(row - 1 - reach) * pitch];
    float dy = -reach;
#pragma unroll(fixed ? 2 * fixed + 1 : rows)
    for (int step = -reach; step <= reach; ++step, dy += 1.0f) {
#pragma unroll
      for (int row = 0; row < rows - 1; ++row) window[row] = window[row + 1];
      window[rows - 1] = column[(step + rows - 1) * pitch];
      const float nearness = fmaf(dy, dy, dx * dx) * arguments.falloff;
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const float distance = distance_of(window[row], centre[row]);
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
      const int row = fixed ? i / pitch : int((i + 0.5f) * per_row);
      tile[i] = scaled(left + first + i - row * pitch, top - radius + row);
    }
    __syncthreads();
    const float4* own = tile + (threadIdx.y * rows + radius) * pitch + threadIdx.x;
    if constexpr (fixed > 0) {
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
