#include "framework/pixels.cuh"

KERNEL weigh_by_mask(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.source, x, y)) return;
  const float4 pixel = sample(arguments.source, x, y);
  const float3 colour = Arguments::light ? light_of(pixel) : colour_of(pixel) * pixel.w;
  const float weight = arguments.mask.load(x, y).x;
  arguments.target.store(x, y, with_alpha(colour * weight, pixel.w * weight));
  arguments.weights.store(x, y, with_alpha(grey(weight), 1.0f));
}

KERNEL divide_by_share(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.source, x, y)) return;
  const float share = arguments.shares.load(x, y).x;
  if (share < arguments.least_share) return arguments.target.store(x, y, sample(arguments.source, x, y));
  const float4 sum = arguments.sums.load(x, y);
  float4 mean = with_alpha(each(colour_of(sum), [&](float value) { return value / share; }), 1.0f);
  if constexpr (decltype(Arguments::sums)::channels == 4) {
    mean.w = sum.w / share;
    mean = Arguments::light ? of_light(colour_of(mean), mean.w) : unweighted(mean);
  }
  arguments.target.store(x, y, mean);
}
