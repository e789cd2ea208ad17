#include "framework/pixels.cuh"

KERNEL premultiply(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 pixel = sample(arguments.source, x, y);
  arguments.target.store(x, y, with_alpha(colour_of(pixel) * (pixel.w == 0.0f ? 1.0f : pixel.w), pixel.w));
}

KERNEL divide_by_alpha(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 light = arguments.light.load(x, y);
  const float alpha = Arguments::averages ? light.w : sample(arguments.source, x, y).w;
  const bool seen = fabsf(alpha) > least_alpha;
  arguments.target.store(x, y, with_alpha(colour_of(light) * (seen ? 1.0f / alpha : 1.0f), seen ? alpha : 0.0f));
}
