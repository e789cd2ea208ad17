// As matte.py. Pixels and cells hold a colour and its alpha.
#include "algorithms/blocks.cuh"

DEVICE int mirrored(int place, int length) {
  place = (place < 0 ? -1 - place : place) % (2 * length);
  return min(place, 2 * length - 1 - place);
}

// A cell's weight as a sample of the inside and of the outside, and its alpha.
KERNEL weigh_cells(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.cells, x, y)) return;
  float4 cell = block_mean(x, y, arguments.side, [&](int column, int row) { return sample(arguments.pixels, column, row); });
  const float coarse = bilinear((x + 0.5f) * arguments.across, (y + 0.5f) * arguments.down,
                                [&](int column, int row) { return sample(arguments.coarse, column, row).x; });
  if (arguments.is_first) cell.w = coarse;
  const float label = mix(cell.w, coarse, arguments.model_share);
  auto weight = [&](float share) { return fast_pow(fmaxf(share, 0.05f), arguments.purity); };
  arguments.cells.store(x, y, cell);
  arguments.weights.store(x, y, {weight(label), weight(1.0f - label), label, 0.0f});
}

KERNEL find_doubt(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int radius = arguments.radius;
  float sum = 0.0f;
  for (int row = y - radius; row <= y + radius; ++row)
    for (int column = x - radius; column <= x + radius; ++column) sum += sample(arguments.weights, column, row).z;
  sum /= (2 * radius + 1) * (2 * radius + 1);
  arguments.target.store(x, y, opaque_grey(__saturatef(fminf(sum, 1.0f - sum) / arguments.full_doubt - 0.2f)));
}

KERNEL estimate_alpha(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const auto& cells = arguments.cells;
  const int column = x / arguments.side, row = y / arguments.side;
  const float3 colour = colour_of(arguments.pixels.load(x, y));
  const float prior = __saturatef(enlarged(arguments.priors, arguments.prior_side, x, y).w);
  const float doubt = arguments.doubt.load(column, row).x;
  float alpha = __saturatef(2.0f * prior - 0.5f);
  if (doubt > 0.0f) {
    float4 front = {}, back = {};
    float fronts = 0.0f, backs = 0.0f;
    for (int i = 0; i < arguments.samples; ++i) {
      const int2 step = arguments.spiral[i];
      const int across = mirrored(column + step.x, cells.width), down = mirrored(row + step.y, cells.height);
      const float3 apart = colour_of(cells.load(across, down)) - colour;
      const float4 weight = arguments.weights.load(across, down);
      const float distance = fused_dot(apart, apart) + arguments.likeness, near = fast_reciprocal(distance * distance);
      front = multiply_add(with_alpha(apart, 1.0f), near * weight.x, front), fronts += weight.x;
      back = multiply_add(with_alpha(apart, 1.0f), near * weight.y, back), backs += weight.y;
    }
    const float3 own = colour_of(back) * (-1.0f / back.w), line = colour_of(front) * (1.0f / front.w) + own;
    const float length = dot(line, line), along = dot(line, own), place = __saturatef(along / (length + 1e-6f));
    const float aside = fmaxf(dot(own, own) - 2.0f * place * along + place * place * length, 0.0f);
    const float odds = arguments.prior_power * log2f((prior + arguments.openness) / (1.0f - prior + arguments.openness)) +
                       arguments.colour_power * log2f(front.w / fronts / (back.w / backs));
    const float chance = 1.0f / (1.0f + exp2f(-fminf(fmaxf(odds, -40.0f), 40.0f)));
    const float pull = arguments.least_pull + arguments.pull * aside;
    const float found = __saturatef(((along + pull * chance) / (length + pull) - 0.5f) * arguments.contrast + 0.5f);
    alpha = mix(alpha, found, doubt * __saturatef(fminf(fronts, backs) / (fronts + backs) / arguments.least_share));
  }
  arguments.target.store(x, y, with_alpha(colour, alpha));
}
