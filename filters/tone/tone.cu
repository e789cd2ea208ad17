// The unnormalised bilateral filter of Aubry and others, on the luminance in stops. Each cell of a
// coarse grid holds a histogram, and from those how its neighbours pull a pixel of each level.
#include "framework/planes.cuh"

constexpr int levels = 42;
constexpr float darkest = -14.0f;

DEVICE float stops_of(float luminance) {
  return fminf(fmaxf(fast_log2(fmaxf(luminance, 0.0f)), darkest), darkest + (levels - 2) / 2);
}

// A block for each cell. Each thread has a histogram of its own, so the sums have a fixed order.
KERNEL gather_tones(const Arguments arguments) {
  constexpr int threads = Arguments::threads;
  __shared__ float own[levels][threads];
  const int thread = threadIdx.y * Arguments::block_width + threadIdx.x, cell = arguments.cell;
  const int left = blockIdx.x * cell, top = block_row(arguments) * cell;
  const int width = min(cell, arguments.source.width - left), height = min(cell, arguments.source.height - top);
  for (int level = 0; level < levels; ++level) own[level][thread] = 0.0f;
  for (int column = threadIdx.x; column < width; column += Arguments::block_width) {
#pragma unroll 4
    for (int row = threadIdx.y; row < height; row += Arguments::block_height) {
      const float4 pixel = sample(arguments.source, left + column, top + row);
      const float place = 2.0f * (stops_of(arguments.canvas.luma(arguments.canvas.decode(colour_of(pixel)))) - darkest);
      const int level = int(place);
      const float alpha = __saturatef(pixel.w), upper = alpha * (place - level);
      own[level][thread] += alpha - upper;
      own[level + 1][thread] += upper;
    }
  }
  __syncthreads();
  if (thread >= levels) return;
  float sum = 0.0f;
  for (int i = 0; i < threads; ++i) sum += own[thread][(i + thread) % threads];
  arguments.counts[(block_row(arguments) * arguments.across + blockIdx.x) * levels + thread] = sum;
}

KERNEL spread_tones(const Arguments arguments) {
  constexpr float binomial[5] = {1, 4, 6, 4, 1};
  __shared__ float counts[Arguments::threads];
  const int level = threadIdx.x;
  float count = 0.0f;
#pragma unroll
  for (int i = 0; i < 25; ++i) {
    const int x = clamp(blockIdx.x + i % 5 - 2, 0, arguments.across - 1);
    const int y = clamp(block_row(arguments) + i / 5 - 2, 0, arguments.down - 1);
    if (level < levels) count += binomial[i % 5] * binomial[i / 5] * __ldg(arguments.counts + (y * arguments.across + x) * levels + level);
  }
  counts[level] = count;
  __syncthreads();
  if (level >= levels) return;
  float total = 1e-6f, pull = 0.0f;
  for (int i = 0; i < levels; ++i) total += counts[i];
#pragma unroll
  for (int i = 1; i <= 5; ++i) pull += arguments.taps[i - 1] * (counts[level + i] - (level >= i ? counts[level - i] : 0.0f));
  arguments.pulls[(block_row(arguments) * arguments.across + blockIdx.x) * levels + level] = pull / total;
}

KERNEL relight(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
  const float per_cell = 1.0f / arguments.cell;
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(arguments.target, x, y)) return;
    const float4 pixel = sample(arguments.source, x, y);
    const float3 light = arguments.canvas.decode(colour_of(pixel));
    const float own = stops_of(arguments.canvas.luma(light)), place = 2.0f * (own - darkest);
    const int level = int(place);
    const float2 centre = {arguments.canvas.left + x + 0.5f, arguments.canvas.top + y + 0.5f};
    const float base = own + bilinear(centre.x * per_cell, centre.y * per_cell, [&](int column, int row) {
      const int cell = clamp(row, 0, arguments.down - 1) * arguments.across + clamp(column, 0, arguments.across - 1);
      const float* pulls = arguments.pulls + cell * levels + level;
      return mix(__ldg(pulls), __ldg(pulls + 1), place - level);
    });
    // As in tone.py.
    const float above = fmaxf(base + 3.6f, 0.0f);
    const float gain = 0.6f * arguments.highlights * (above < 3.0f ? above * above * (1.0f / 6) : above - 1.5f) +
                       2.0f * arguments.shadows * eased((-0.2f - base) * (1 / 6.8f));
    const float ends = arguments.whites * eased((own + gain + 3.0f) * 0.25f) +
                       1.5f * arguments.blacks * eased((-3.5f - own - gain) * (1 / 6.5f));
    arguments.target.store(x, y, with_alpha(arguments.canvas.encode(light * fast_exp2(gain + ends)), pixel.w));
  }
}
