#include "framework/pixels.cuh"

KERNEL hand_out_colour(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.source, x, y)) return;
  float* own = arguments.values + ((long long)y * arguments.source.width + x) * Arguments::colours;
  const float4 pixel = arguments.source.load(x, y);
  own[0] = pixel.x;
  if (Arguments::colours == 3) own[1] = pixel.y, own[2] = pixel.z;
}

KERNEL take_back_colour(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.source, x, y)) return;
  const float* own = arguments.values + ((long long)y * arguments.source.width + x) * Arguments::colours;
  const float3 colour = Arguments::colours == 3 ? as_colour(own) : grey(own[0]);
  arguments.target.store(x, y, with_alpha(colour, arguments.source.load(x, y).w));
}
