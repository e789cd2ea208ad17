// As in temporal_denoise.py.
#include "algorithms/tents.cuh"

constexpr int blur_radius = 1, mismatch_radius = 3;
constexpr float blurred_noise = 2.0f * 0.375f * 0.375f, warped_noise = 0.75f;
constexpr float brightness_weight = 0.73f, tolerated = 1.2f, frozen = 0.1f, mean_margin = 1.1f, rest_margin = 1.15f;

// The square of the blurred difference, which is 1 on average where there is only noise.
KERNEL compare_frames(const Arguments arguments) {
  using Own = Block<Arguments>;
  constexpr int colours = Arguments::colours;
  const Own block(arguments);
  __shared__ float planes[colours][Own::height + 2 * blur_radius][Own::width + 2 * blur_radius];
  block.template fill<blur_radius>([&](int i, int j, int x, int y) {
    float4 difference = arguments.warped.load(x, y) - arguments.own.load(x, y);
#pragma unroll
    for (int c = 0; c < colours; ++c) planes[c][j][i] = channel(difference, c);
  });
  float blurred[colours], sum = 0.0f;
  block.template tents<blur_radius>(planes, blurred);
#pragma unroll
  for (int c = 0; c < colours; ++c) {
    const float ratio = blurred[c] * fast_reciprocal(arguments.sigmas[colours + c]);
    sum += ratio * ratio * (colours == 1 ? 1.0f : c ? (1.0f - brightness_weight) / 2 : brightness_weight);
  }
  if (inside(arguments.target, block.x, block.y)) arguments.target.store(block.x, block.y, opaque_grey(sum * (1.0f / blurred_noise)));
}

// The target has the sum of the weighted differences, and that of the weights in place of alpha.
KERNEL add_frame(const Arguments arguments) {
  using Own = Block<Arguments>;
  const Own block(arguments);
  __shared__ float planes[1][Own::height + 2 * mismatch_radius][Own::width + 2 * mismatch_radius];
  block.template fill<mismatch_radius>([&](int i, int j, int x, int y) { planes[0][j][i] = arguments.mismatch.load(x, y).x; });
  float mismatch[1];
  block.template tents<mismatch_radius>(planes, mismatch);
  const int x = block.x, y = block.y;
  if (!inside(arguments.target, x, y)) return;
  const float weight = arguments.field.likeness() * fast_reciprocal(1.0f + fmaxf(mismatch[0] - tolerated, 0.0f)) * fminf(mismatch[0] * (1.0f / frozen), 1.0f);
  float4 &sum = *arguments.target.at(x, y), added = with_alpha(colour_of(arguments.warped.load(x, y) - arguments.own.load(x, y)), 1.0f) * weight;
  float& squares = *arguments.squares.at(x, y);
  if (arguments.is_first) sum = added, squares = weight * weight;
  else sum = sum + added, squares += weight * weight;
}

KERNEL split_frame(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.sums, x, y)) return;
  const float4 sum = arguments.sums.load(x, y);
  const float part = 1.0f / (1.0f + sum.w), variance = warped_noise * arguments.squares.load(x, y).x;
  arguments.mean.store(x, y, arguments.own.load(x, y) + sum * part);
  arguments.rest.store(x, y, sum * -part);
  arguments.mean_shares.store(x, y, opaque_grey(mean_margin * part * sqrtf(1.0f + variance)));
  arguments.rest_shares.store(x, y, opaque_grey(rest_margin * part * sqrtf(sum.w * sum.w + variance + 1e-4f)));
}
