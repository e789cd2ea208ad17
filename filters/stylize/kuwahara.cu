#include "framework/pixels.cuh"

KERNEL choose_quadrants(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  float4 means[4];
  float unrest[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int centre_x = x + (i % 2 * 2 - 1) * arguments.radius, centre_y = y + (i / 2 * 2 - 1) * arguments.radius;
    means[i] = sample(arguments.means, centre_x, centre_y);
    const float luma = arguments.canvas.luma(colour_of(means[i]));
    const float variance = sample(arguments.squares, centre_x, centre_y).x - luma * luma;
    // Where squares overflow it is the size of the difference that tells, whatever its sign.
    unrest[i] = fminf(fabsf(variance), largest_square) + arguments.even_variance;
  }
  const float calmest = fminf(fminf(unrest[0], unrest[1]), fminf(unrest[2], unrest[3]));
  float4 sum = {};
  float total = 0.0f;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float ratio = __fdividef(calmest, unrest[i]), weight = (ratio * ratio) * (ratio * ratio);
    if (weight > 0.0f) sum = multiply_add(means[i], weight, sum);
    total += weight;
  }
  store_weighted(arguments.target, x, y, sum * __fdividef(1.0f, total));
}
