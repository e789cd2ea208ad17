#include "framework/pixels.cuh"

KERNEL split_last_channel(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  arguments.target.store(x, y, with_alpha(grey(arguments.source.load(x, y).w), 1.0f));
}

KERNEL join_last_channel(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  arguments.target.store(x, y, with_alpha(colour_of(arguments.colour.load(x, y)), arguments.last.load(x, y).x));
}
