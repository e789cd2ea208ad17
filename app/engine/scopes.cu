// The bins and vertices are those of engine/scopes.py.
#include "framework/pixels.cuh"

enum LatticeScope { waveform, vectorscope, cloud };
constexpr int level_count = 256, histogram_bins = 3 * level_count;

struct Levels {
  int red, green, blue;
  bool visible;
};

template <typename Arguments>
DEVICE Levels displayed_levels(const Arguments& arguments, int x, int y) {
  const float4 pixel = arguments.source.load(x, y);
  const float3 shown = arguments.display.canvas.encode(arguments.display.displayed(colour_of(pixel)));
  return {to_level<255>(shown.x), to_level<255>(shown.y), to_level<255>(shown.z),
          to_level<255>(pixel.w) > 0 && (!Arguments::has_missing || is_finite(colour_of(pixel)))};
}

// A block counts its tile in shared memory, so that few additions reach the global bins.
KERNEL count_levels(const Arguments arguments) {
  __shared__ unsigned counts[histogram_bins];
  const int thread = threadIdx.y * Arguments::block_width + threadIdx.x;
  for (int bin = thread; bin < histogram_bins; bin += Arguments::threads) counts[bin] = 0;
  __syncthreads();
  const int left = blockIdx.x * Arguments::block_width * Arguments::run_width + threadIdx.x;
  const int top = block_row(arguments) * Arguments::block_height * Arguments::run_height + threadIdx.y;
  for (int row = 0; row < Arguments::run_height; ++row) {
#pragma unroll
    for (int column = 0; column < Arguments::run_width; ++column) {
      const int x = left + column * Arguments::block_width, y = top + row * Arguments::block_height;
      if (!inside(arguments.source, x, y)) continue;
      const Levels levels = displayed_levels(arguments, x, y);
      if (!levels.visible) continue;
      atomicAdd(&counts[levels.red], 1u);
      atomicAdd(&counts[level_count + levels.green], 1u);
      atomicAdd(&counts[2 * level_count + levels.blue], 1u);
    }
  }
  __syncthreads();
  for (int bin = thread; bin < histogram_bins; bin += Arguments::threads)
    if (counts[bin]) atomicAdd(&arguments.counts[bin], counts[bin]);
}

KERNEL count_lattice(const Arguments arguments) {
  constexpr int lattice = Arguments::lattice;
  const auto [across, down] = thread_position(arguments);
  if (across >= lattice || down >= lattice) return;
  const int x = (2LL * across + 1) * arguments.source.width / (2 * lattice);
  const int y = (2LL * down + 1) * arguments.source.height / (2 * lattice);
  const auto [red, green, blue, visible] = displayed_levels(arguments, x, y);
  if (!visible) return;
  unsigned* counts = arguments.counts;
  if (arguments.scope == waveform) {
    const int column = across * 256 / lattice;
    atomicAdd(&counts[(red >> 1) * 256 + column], 1u);
    atomicAdd(&counts[(128 + (green >> 1)) * 256 + column], 1u);
    atomicAdd(&counts[(256 + (blue >> 1)) * 256 + column], 1u);
  } else if (arguments.scope == vectorscope) {
    const int blueness = (128 * blue - 29 * red - 99 * green + 32768) >> 8;
    const int redness = (128 * red - 116 * green - 12 * blue + 32768) >> 8;
    atomicAdd(&counts[redness * 256 + blueness], 1u);
  } else {
    atomicAdd(&counts[((blue >> 3) * 32 + (green >> 3)) * 32 + (red >> 3)], 1u);
  }
}

// One block, with a thread for each level.
KERNEL histogram_vertices(const Arguments arguments) {
  constexpr int reach = Arguments::reach, last = level_count - 1;
  __shared__ float highest[level_count];
  const int level = threadIdx.x;
  const bool is_outer = level == 0 || level == last;
  float heights[3];
  for (int channel = 0; channel < 3; ++channel) {
    const unsigned* counts = arguments.counts + channel * level_count;
    float sum = 0.0f, weights = 0.0f;
    for (int other = max(level - reach, 1); other < min(level + reach, last); ++other) {
      const float weight = reach - max(other - level, level - other);
      sum += weight * counts[other];
      weights += weight;
    }
    heights[channel] = is_outer ? counts[level] : sum / weights;
  }
  highest[level] = is_outer ? 0.0f : fmaxf(heights[0], fmaxf(heights[1], heights[2]));
  __syncthreads();
  float peak = 0.0f;
  for (int other = 0; other < level_count; ++other) peak = fmaxf(peak, highest[other]);
  for (int channel = 0; channel < 3; ++channel) {
    const int bin = channel * level_count + level;
    const float x = (level + 0.5f) / level_count, z = (channel + 0.5f) / 3;
    const float height = fminf(heights[channel] / (peak > 0.0f ? peak : 1.0f), 1.0f);
    const float share = arguments.counts[bin] * arguments.share;
    arguments.vertices[2 * bin] = {x, 0.0f, z, share};
    arguments.vertices[2 * bin + 1] = {x, height, z, share};
  }
}

KERNEL bin_vertices(const Arguments arguments) {
  const int columns = arguments.columns, rows = arguments.rows, layers = arguments.layers;
  const int bin = thread_position(arguments).x;
  if (bin >= columns * rows * layers) return;
  arguments.vertices[bin] = {(bin % columns + 0.5f) / columns, (bin / columns % rows + 0.5f) / rows,
                             (bin / (columns * rows) + 0.5f) / layers,
                             arguments.counts[bin] * arguments.share};
}
