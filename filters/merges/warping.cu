#include "merges/warping.cuh"

KERNEL warp_frame(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (inside(arguments.target, x, y)) arguments.target.store(x, y, arguments.frame(x, y));
}

KERNEL reduce_frame(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int side = arguments.side;
  float4 sum = {};
  for (int row = 0; row < side; ++row)
    for (int column = 0; column < side; ++column) sum = sum + sample(arguments.source, x * side + column, y * side + row);
  sum = sum * (1.0f / (side * side));
  arguments.target.store(x, y, arguments.is_grey ? with_alpha(grey((sum.x + sum.y + sum.z) / 3), 1.0f) : sum);
}

KERNEL divide_sums(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 sum = arguments.sums.load(x, y), own = arguments.reference.load(x, y);
  arguments.target.store(x, y, sum.w > 0.0f ? with_alpha(colour_of(sum) * (1.0f / sum.w), own.w) : own);
}
