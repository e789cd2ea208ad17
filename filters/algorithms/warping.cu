#include "framework/cubic.cuh"

KERNEL resample_warped(const Arguments arguments) {
  const auto& source = arguments.source;
  auto centred = [&](float2 place) -> float2 {
    auto bounded = [](float position, int length) { return fminf(fmaxf(position - 0.5f, -2.0f), length + 1.0f); };
    return {bounded(place.x, source.width), bounded(place.y, source.height)};
  };
  auto origin = [&](int x, int y) { return centred(arguments.warps(x + 0.5f, y + 0.5f)); };
  for_warped_pixels<3 * Arguments::has_fringes>(arguments, origin, false, [&](int x, int y, const auto& bicubic) {
    const float2 from = arguments.warps(x + 0.5f, y + 0.5f);
    float4 pixel = bicubic(centred(from));
    if constexpr (Arguments::has_fringes) {
      auto spread = [&](float scale) {
        return bicubic(centred({mix(0.5f * source.width, from.x, scale), mix(0.5f * source.height, from.y, scale)}));
      };
      pixel.x = spread(arguments.fringes[0]).x, pixel.z = spread(arguments.fringes[1]).z;
    }
    return pixel;
  });
}
