#include "framework/cubic.cuh"

KERNEL resample_warped(const Arguments arguments) {
  auto centred = [&](float2 place) -> float2 {
    auto bounded = [](float position, int length) { return fminf(fmaxf(position - 0.5f, -2.0f), length + 1.0f); };
    return {bounded(place.x, arguments.width), bounded(place.y, arguments.height)};
  };
  auto origin = [&](int x, int y) { return centred(arguments.green(x + 0.5f, y + 0.5f)); };
  for_warped_pixels<3 * Arguments::has_fringes, Arguments::is_floored>(arguments, origin, false, [&](int x, int y, const auto& bicubic) {
    float4 pixel = bicubic(origin(x, y));
    if constexpr (Arguments::has_fringes) {
      pixel.x = bicubic(centred(arguments.red(x + 0.5f, y + 0.5f))).x;
      pixel.z = bicubic(centred(arguments.blue(x + 0.5f, y + 0.5f))).z;
    }
    return pixel;
  });
}
