#include "framework/planes.cuh"

KERNEL blur_plane(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float centre = arguments.start + (arguments.first + (arguments.is_vertical ? y : x)) * arguments.stride;
  const int farthest = int(rintf(centre)) - arguments.radius, first = farthest - arguments.skipped;
  float sum = 0.0f, total = 0.0f, offset = farthest - centre;
#pragma unroll 4
  for (int at = first; at <= first + 2 * arguments.radius; ++at, offset += 1.0f) {
    const float weight = fast_exp2(offset * offset * arguments.falloff);
    sum = fmaf(sample(arguments.source, arguments.is_vertical ? x : at, arguments.is_vertical ? at : y).x, weight, sum);
    total += weight;
  }
  arguments.target.store(x, y, opaque_grey(sum / total));
}
