// Burt and Adelson's pyramids, as in pyramid.py.
#include "framework/pixels.cuh"

KERNEL halve(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  constexpr float binomial[5] = {1.0f / 16, 4.0f / 16, 6.0f / 16, 4.0f / 16, 1.0f / 16};
  float4 sum = {};
#pragma unroll
  for (int i = 0; i < 25; ++i)
    sum = multiply_add(sample(arguments.source, 2 * x + i % 5 - 2, 2 * y + i / 5 - 2),
                       binomial[i % 5] * binomial[i / 5], sum);
  arguments.target.store(x, y, sum);
}
