#include "framework/pixels.cuh"

KERNEL blend(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 below = sample(arguments.below, x, y), above = sample(arguments.above, x, y);
  const float alpha = mix(below.w, above.w, arguments.opacity);
  // Each colour counts by its alpha, so that a hidden one stays hidden.
  const float share = alpha > 0.0f ? above.w * arguments.opacity / alpha : arguments.opacity;
  arguments.target.store(x, y, with_alpha(mix(colour_of(below), colour_of(above), share), alpha));
}
