// As Focus.cpu in focus.py. A level's fourth channel says how much the frame covers.
#include "algorithms/pyramid.cuh"
#include "merges/warping.cuh"

KERNEL place_frame(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 own = arguments.frame(x, y);
  float3 colour = colour_of(own.w > 0.0f ? own : arguments.reference.load(x, y));
  colour = is_finite(colour) ? colour * arguments.gain : float3{};
  if (arguments.is_light) colour = each(colour, [](float light) { return copysignf(sqrtf(fabsf(light)), light); });
  arguments.target.store(x, y, with_alpha(colour, own.w > 0.0f));
}

KERNEL measure_band(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 smooth = doubled(arguments.coarse, x, y);
  const float3 band = colour_of(arguments.fine.load(x, y) - smooth);
  float energy = fused_dot(band, band) * __saturatef(fmaf(smooth.w, 10.0f, -9.0f));
  if (arguments.carried > 0.0f) energy = fmaf(arguments.finer_energy.load(x, y).x, arguments.carried, energy);
  arguments.target.store(x, y, {energy});
}

KERNEL add_band(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.sums, x, y)) return;
  float4 band = arguments.fine.load(x, y);
  const float4 sum = arguments.is_first ? float4{} : arguments.sums.load(x, y);
  const float own = arguments.is_finest ? 0.0f : arguments.energy.load(x, y).x;
  float energy = own;
  if (!arguments.is_last) band = band - doubled(arguments.coarse, x, y), energy = doubled(arguments.coarser_energy, x, y).x;
  if (!arguments.is_finest) arguments.for_finer.store(x, y, {arguments.is_last ? own : fmaf(energy, arguments.handed_down, own)});
  const float weight = fast_pow(fminf(fmaf(energy, arguments.limits[0], arguments.limits[1]), arguments.limits[2]), arguments.power);
  arguments.sums.store(x, y, multiply_add(with_alpha(colour_of(band), 1.0f), weight, sum));
}

KERNEL collapse_band(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 sum = arguments.sums.load(x, y), band = sum * (1.0f / sum.w);
  arguments.target.store(x, y, arguments.is_last ? band : band + doubled(arguments.coarse, x, y));
}

KERNEL finish_focus(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 own = arguments.reference.load(x, y);
  float3 colour = colour_of(arguments.merged.load(x, y));
  if (arguments.is_light) colour = each(colour, [](float root) { return root * fabsf(root); });
  arguments.target.store(x, y, is_finite(colour_of(own)) && is_finite(own.w) ? with_alpha(colour * (1.0f / arguments.gain), own.w) : own);
}
