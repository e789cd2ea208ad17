#include "framework/pixels.cuh"

KERNEL paste_tile(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (inside(arguments, x, y))
    arguments.target.store(arguments.left + x, arguments.top + y, arguments.source.load(arguments.x + x, arguments.y + y));
}
