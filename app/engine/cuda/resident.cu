#include "algorithms/no_data.cuh"
#include "algorithms/ranks.cuh"

// `ends` starts at zero, and gets the greatest ordered bits of the finite values and of their negatives.
KERNEL find_range(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
  unsigned ends[2] = {};
  for (int y = top; y < top + Arguments::run_height && inside(arguments.source, x, y); ++y) {
    float4 pixel = arguments.source.load(x, y);
#pragma unroll
    for (int c = 0; c < 3; ++c) {
      const float value = channel(pixel, c);
      if (made_finite(value) != value || is_no_data(value)) continue;
      ends[0] = max(ends[0], ordered_bits(-value)), ends[1] = max(ends[1], ordered_bits(value));
    }
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    for (int by = 16; by > 0; by /= 2) ends[i] = max(ends[i], __shfl_down_sync(~0u, ends[i], by));
    if (threadIdx.x == 0) atomicMax(arguments.ends + i, ends[i]);
  }
}

KERNEL stretch(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.pixels, x, y)) return;
  float4& pixel = *arguments.pixels.at(x, y);
  pixel = with_alpha((colour_of(pixel) - arguments.low) * arguments.scale, pixel.w);
}
