#include "framework/pixels.cuh"

KERNEL premultiply(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 pixel = sample(arguments.source, x, y);
  arguments.target.store(x, y, with_alpha(light_of(pixel), pixel.w));
}

KERNEL divide_by_alpha(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 light = arguments.light.load(x, y);
  const float alpha = Arguments::averages ? light.w : sample(arguments.source, x, y).w;
  arguments.target.store(x, y, of_light(colour_of(light), alpha));
}
