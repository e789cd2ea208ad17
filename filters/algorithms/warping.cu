#include "framework/cubic.cuh"

KERNEL resample_warped(const Arguments arguments) {
  const auto& source = arguments.source;
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  auto at = [&](float2 place) {
    auto bounded = [](float position, int length) { return fminf(fmaxf(position - 0.5f, -2.0f), length + 1.0f); };
    return bicubic(source, {bounded(place.x, source.width), bounded(place.y, source.height)});
  };
  const float2 from = arguments.warps(x + 0.5f, y + 0.5f);
  float4 pixel = at(from);
  if constexpr (Arguments::has_fringes) {
    auto spread = [&](float scale) {
      return at({mix(0.5f * source.width, from.x, scale), mix(0.5f * source.height, from.y, scale)});
    };
    pixel.x = spread(arguments.fringes[0]).x, pixel.z = spread(arguments.fringes[1]).z;
  }
  store_weighted(arguments.target, x, y, pixel);
}
