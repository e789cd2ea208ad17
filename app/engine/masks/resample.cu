#include "framework/planes.cuh"

KERNEL resample_plane(const Arguments arguments) {
  const auto& source = arguments.source;
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float2 place = arguments.warps(x + 0.5f, y + 0.5f);
  const float column = arguments.map[0] + place.x * arguments.map[2] + place.y * arguments.map[4];
  const float row = arguments.map[1] + place.x * arguments.map[3] + place.y * arguments.map[5];
  float value = 0.0f;
  if (column >= 0.0f && column <= source.width && row >= 0.0f && row <= source.height)
    value = bilinear(column, row, [&](int i, int j) { return __saturatef(sample(source, i, j).x); });
  // Rounded as in a plane, so that a mask shows the same whatever the target holds.
  arguments.target.store(x, y, opaque_grey(Format<unsigned short>::unpack(to_level<65535>(value)).x));
}
