// As matting.py. Pixels and cells hold a colour and its alpha.
#include "algorithms/blocks.cuh"

constexpr int feature_count = 32, first_width = 32, second_width = 16;
constexpr int sample_count = 24, doubt_radius = 5;
constexpr float likeness = 3e-3f, least_doubt = 0.005f;

DEVICE int mirrored(int place, int length) {
  place = place < 0 ? -1 - place : place;
  if (place >= 2 * length) place %= 2 * length;
  return min(place, 2 * length - 1 - place);
}

DEVICE float scale(float square) { return logf(fmaxf(square, 0.0f) + 2e-4f) / 3.0f + 1.5f; }
DEVICE float place_feature(float place) { return fminf(fmaxf(place, -1.0f), 2.0f); }

DEVICE float3 on_line(float3 colour, float3 front, float3 back) {
  const float3 line = front - back, apart = colour - back;
  const float length = dot(line, line), along = dot(line, apart), place = (along + 1e-4f) / (length + 2e-4f);
  return {place_feature(place), scale(length), scale(dot(apart, apart) - place * along)};
}

// The samples of the inside or of the outside. A sum's last value is its weight.
struct Side {
  float4 like, all;
  float squares;

  DEVICE void add(float3 sample, float weight, float near) {
    like = multiply_add(with_alpha(sample, 1.0f), weight * near, like);
    all = multiply_add(with_alpha(sample, 1.0f), weight, all);
    squares = fmaf(fused_dot(sample, sample), weight, squares);
  }
  static DEVICE float3 mean(float4 sum) { return colour_of(sum) * (1.0f / sum.w); }
  DEVICE float3 features(float3 colour) const {
    const float3 middle = mean(all), apart = colour - middle;
    return {logf(like.w / all.w) / 4.0f - 2.0f, scale(squares / all.w - dot(middle, middle)), scale(dot(apart, apart))};
  }
};

// A cell's weights as a sample of the inside and of the outside, its label and the model's opinion.
KERNEL weigh_cells(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.cells, x, y)) return;
  float4 cell = block_mean(x, y, arguments.side, [&](int column, int row) { return sample(arguments.pixels, column, row); });
  const float coarse = bilinear((x + 0.5f) * arguments.across, (y + 0.5f) * arguments.down,
                                [&](int column, int row) { return sample(arguments.coarse, column, row).x; });
  if (arguments.is_first) cell.w = coarse;
  const float label = mix(cell.w, coarse, arguments.model_share);
  auto weight = [&](float share) { return fast_pow(fmaxf(share, 0.05f), 8.0f); };
  arguments.cells.store(x, y, cell);
  arguments.fits.store(x, y, with_alpha(colour_of(cell), __saturatef(8.0f * coarse - 3.5f)));
  arguments.labels.store(x, y, {weight(label), weight(1.0f - label), label, coarse});
}

KERNEL average_labels(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.means, x, y)) return;
  float sum = 0.0f;
  for (int row = y - doubt_radius; row <= y + doubt_radius; ++row)
    for (int column = x - doubt_radius; column <= x + doubt_radius; ++column) sum += sample(arguments.labels, column, row).z;
  arguments.means.store(x, y, opaque_grey(sum / ((2 * doubt_radius + 1) * (2 * doubt_radius + 1))));
}

KERNEL estimate_alpha(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const auto& cells = arguments.cells;
  const int column = x / arguments.side, row = y / arguments.side;
  const float3 own = colour_of(arguments.pixels.load(x, y));
  const float prior = enlarged(arguments.priors, arguments.prior_side, x, y).w, mean = arguments.means.load(column, row).x;
  const float doubt = __saturatef(fminf(mean, 1.0f - mean) / least_doubt - 1.0f), sure = __saturatef(2.0f * prior - 0.5f);
  if (doubt == 0.0f) return arguments.target.store(x, y, with_alpha(own, sure));

  const float4 cell = cells.load(column, row), fit = arguments.fits.load(column, row);
  const float3 colour = own - colour_of(cell);
  const float model = enlarged(arguments.labels, arguments.side, x, y).w, odds = logf((model + 0.01f) / (1.01f - model)) / 4.0f;
  float features[feature_count] = {
      1.0f, prior, model, odds, place_feature(dot(own, colour_of(fit)) + fit.w), scale(dot(colour, colour)), cell.w, mean};
#pragma unroll
  for (int spiral = 0; spiral < 2; ++spiral) {
    Side front = {}, back = {};
    for (int i = 0; i < sample_count; ++i) {
      const int2 step = arguments.spirals[spiral * sample_count + i];
      const int across = mirrored(column + step.x, cells.width), down = mirrored(row + step.y, cells.height);
      const float3 other = colour_of(cells.load(across, down) - cell), apart = other - colour;
      const float4 weights = arguments.labels.load(across, down);
      const float distance = fused_dot(apart, apart) + likeness, near = fast_reciprocal(distance * distance);
      front.add(other, weights.x, near), back.add(other, weights.y, near);
    }
    const float3 like = on_line(colour, Side::mean(front.like), Side::mean(back.like));
    const float3 all = on_line(colour, Side::mean(front.all), Side::mean(back.all));
    const float3 in = front.features(colour), out = back.features(colour);
    const float found[] = {logf(front.all.w / back.all.w) / 8.0f, like.x, like.y, like.z, all.x, all.y, in.x, in.y, in.z, out.x, out.y, out.z};
#pragma unroll
    for (int i = 0; i < 12; ++i) features[8 + 12 * spiral + i] = found[i];
  }

  const float *first = arguments.weights, *second = first + first_width * feature_count;
  float hidden[second_width] = {}, alpha = 0.0f;
  for (int unit = 0; unit < first_width; ++unit) {
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < feature_count; ++i) sum = fmaf(first[unit * feature_count + i], features[i], sum);
#pragma unroll
    for (int i = 0; i < second_width; ++i) hidden[i] = fmaf(second[i * first_width + unit], fmaxf(sum, 0.0f), hidden[i]);
  }
#pragma unroll
  for (int i = 0; i < second_width; ++i) alpha = fmaf(second[second_width * first_width + i], fmaxf(hidden[i], 0.0f), alpha);
  arguments.target.store(x, y, with_alpha(own, mix(sure, __saturatef(alpha), doubt)));
}
