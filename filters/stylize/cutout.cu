#include "algorithms/blocks.cuh"
#include "algorithms/no_data.cuh"

// Colour times how purely it belongs to one layer, and that weight.
KERNEL reduce_layer(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  arguments.target.store(x, y, block_mean(x, y, arguments.factor, [&](int column, int row) {
    const float4 pixel = sample(arguments.source, column, row);
    if constexpr (decltype(Arguments::source)::raw) return pixel;
    const float alpha = sample(arguments.mask, column, row).x, share = arguments.is_front ? alpha : 1.0f - alpha;
    const float weight = (__saturatef(share * 20.0f - 19.0f) + share * 1e-5f + 1e-9f) * __saturatef(pixel.w);
    return is_no_data(pixel) ? float4{} : with_alpha(colour_of(pixel) * weight, weight);
  }));
}

// Where a level has little weight, the one above gives the colour.
KERNEL spread_layer(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.level, x, y)) return;
  const float4 above = enlarged(arguments.above, 2, x, y);
  arguments.level.store(x, y, arguments.level.load(x, y) + above * arguments.share);
}

KERNEL cut_out(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int x = position.x, y = position.y;
  if (!inside(arguments.source, x, y)) return;
  const float alpha = arguments.mask.load(x, y).x, rest = 1.0f - alpha;
  const float4 pixel = sample(arguments.source, x, y);
  float3 colour = alpha > 0.0f ? colour_of(pixel) : float3{};
  if (alpha > 0.0f && rest > 0.0f && !is_no_data(pixel)) {
    auto layer = [&](const auto& sums) {
      const float4 sum = enlarged(sums, arguments.factor, x, y);
      return colour_of(sum) * (1.0f / fmaxf(sum.w, 1e-30f));
    };
    const float3 guess = layer(arguments.front), error = colour - mix(layer(arguments.back), guess, alpha);
    const float3 front = guess + error * (alpha / (alpha * alpha + rest * rest));
    auto bounded = [](float value, float own) { return fminf(fmaxf(value, fminf(own, 0.0f)), fmaxf(own, 1.0f)); };
    const float3 clean = {bounded(front.x, colour.x), bounded(front.y, colour.y), bounded(front.z, colour.z)};
    colour = mix(colour, clean, arguments.amount);
  }
  arguments.target.store(x, y, with_alpha(colour, pixel.w * alpha));
}
