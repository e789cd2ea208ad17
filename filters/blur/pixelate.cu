#include "framework/pixels.cuh"

// One of `across` and `down` is 1.
KERNEL average_runs(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int left = x * arguments.across, top = y * arguments.down;
  const bool vertical = arguments.down > 1;
  const int count = vertical ? min(arguments.down, arguments.source.height - top)
                             : min(arguments.across, arguments.source.width - left);
  float4 sum = {};
#pragma unroll 4
  for (int i = 0; i < count; ++i)
    sum = sum + sample_weighted(arguments.source, left + !vertical * i, top + vertical * i);
  arguments.target.store(x, y, sum * (1.0f / count));
}

KERNEL fill_blocks(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y)
    if (inside(arguments.target, x, y))
      store_weighted(arguments.target, x, y,
                     sample_weighted(arguments.source, x / arguments.size, y / arguments.size));
}
