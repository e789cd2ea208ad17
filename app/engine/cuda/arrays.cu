#include "algorithms/no_data.cuh"
#include "algorithms/ranks.cuh"

// `ends` starts at zero, and gets the greatest ordered bits of the finite values' negatives and of
// those values: first of colour, then of the last channel. Its fifth says whether any is not finite.
KERNEL find_range(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
  unsigned ends[5] = {};
  for (int y = top; y < top + Arguments::run_height && inside(arguments.source, x, y); ++y) {
    float4 pixel = arguments.source.load(x, y);
#pragma unroll
    for (int c = 0; c < decltype(arguments.source)::channels; ++c) {
      const float value = channel(pixel, c);
      ends[4] |= !is_finite(value);
      if (!is_finite(value) || is_no_data(value)) continue;
      unsigned* own = ends + c / 3 * 2;
      own[0] = max(own[0], ordered_bits(-value)), own[1] = max(own[1], ordered_bits(value));
    }
  }
#pragma unroll
  for (int i = 0; i < 5; ++i) {
    for (int by = 16; by > 0; by /= 2) ends[i] = max(ends[i], __shfl_down_sync(~0u, ends[i], by));
    if (threadIdx.x == 0 && ends[i]) atomicMax(arguments.ends + i, ends[i]);
  }
}

KERNEL stretch(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.pixels, x, y)) return;
  float4& pixel = *arguments.pixels.at(x, y);
  const float last = arguments.has_alpha ? pixel.w : (pixel.w - arguments.low) * arguments.scale;
  pixel = with_alpha((colour_of(pixel) - arguments.low) * arguments.scale, last);
}
