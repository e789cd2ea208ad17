// As in temporal_denoise.py.
#include "algorithms/tents.cuh"

constexpr int mismatch_radius = 3;
constexpr float blurred_noise = 2.0f * 0.375f * 0.375f, warped_noise = 0.75f;
constexpr float frozen = 0.1f, fading = 2.3f, mean_margin = 1.1f, rest_margin = 1.15f;

template <typename Members>
struct Added : Finisher<Members, Added<Members>> {
  DEVICE float4 finish(int x, int y, float4 part) const { return part + this->other.load(x, y); }
};

template <typename Members>
struct Unclipped : Finisher<Members, Unclipped<Members>> {
  DEVICE float4 finish(int, int, float4 pixel) const {
    const float sigma = __ldg(this->sigmas), rate = -fading * 1.442695f * fast_reciprocal(sigma);
    return with_alpha(each(colour_of(pixel), [&](float value) {
      const float within = __saturatef(value), bias = fast_exp2(rate * within) - fast_exp2(rate * (1.0f - within));
      return value - within + __saturatef(within - sigma * bias);
    }), pixel.w);
  }
};

// The target has the sum of the weighted differences, and that of the weights in place of alpha.
KERNEL add_frame(const Arguments arguments) {
  using Own = Block<Arguments>;
  constexpr int colours = Arguments::colours, margin = mismatch_radius + 1;
  constexpr int rows = Own::height + 2 * margin, columns = Own::width + 2 * margin;
  const Own block(arguments);
  const bool is_inside = inside(arguments.target, block.x, block.y), has_sums = is_inside && !arguments.is_first;
  // These are asked for now, so that they arrive during the comparison.
  const float4 sum = has_sums ? *arguments.target.at(block.x, block.y) : float4{};
  const float squares = has_sums ? *arguments.squares.at(block.x, block.y) : 0.0f;
  __shared__ float differences[colours][rows][columns], squared[1][rows - 2][columns - 2];
  block.template fill<margin>([&](int i, int j, int x, int y) {
    float4 difference = arguments.warped.load(x, y) - arguments.own.load(x, y);
#pragma unroll
    for (int c = 0; c < colours; ++c) differences[c][j][i] = channel(difference, c);
  });
  float scales[colours];
#pragma unroll
  for (int c = 0; c < colours; ++c) {
    const float sigma = arguments.sigmas[colours + c], share = colours == 1 ? 1.0f : c ? 0.25f : 0.5f;
    scales[c] = share / (16 * 16 * blurred_noise) * fast_reciprocal(sigma * sigma);
  }
  // The square of the blurred difference, which is 1 on average where there is only noise.
  block.template fill<mismatch_radius>([&](int i, int j, int x, int y) {
    const int column = x - block.left + margin, row = y - block.top + margin;
    float total = 0.0f;
#pragma unroll
    for (int c = 0; c < colours; ++c) {
      auto line = [&](int at) { return fmaf(differences[c][at][column], 2.0f, differences[c][at][column - 1] + differences[c][at][column + 1]); };
      const float blurred = fmaf(line(row), 2.0f, line(row - 1) + line(row + 1));
      total = fmaf(blurred * blurred, scales[c], total);
    }
    squared[0][j][i] = total;
  });
  float mismatch[1];
  block.template tents<mismatch_radius>(squared, mismatch);
  if (!is_inside) return;
  const float match = 2.0f * fast_reciprocal(1.0f + fmaxf(mismatch[0], 1.0f));
  const float weight = arguments.field.likeness() * match * match * fminf(mismatch[0] * (1.0f / frozen), 1.0f);
  float4 added = {0.0f, 0.0f, 0.0f, 1.0f};
#pragma unroll
  for (int c = 0; c < colours; ++c) channel(added, c) = differences[c][threadIdx.y + margin][threadIdx.x + margin];
  *arguments.target.at(block.x, block.y) = multiply_add(added, weight, sum);
  *arguments.squares.at(block.x, block.y) = fmaf(weight, weight, squares);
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
