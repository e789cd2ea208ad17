#include "merges/warping.cuh"

// As Hdr._add.
KERNEL add_exposure(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.sums, x, y)) return;
  const float4 pixel = arguments.frame(x, y), sum = arguments.is_first ? float4{} : arguments.sums.load(x, y);
  const float3 values = colour_of(pixel) * arguments.per_white;
  auto looked_up = [&](float value) { return __ldg(arguments.curve + to_level<65535>(value)); };
  const float3 light = (arguments.has_curve ? each(values, looked_up) : values) * arguments.per_gain;
  const float motion = between_cells(arguments.motion, arguments.side, x, y).x;
  const float own = fmaxf(largest(light), 0.0f) + arguments.noise, known = fmaxf(largest(colour_of(sum)) / sum.w, 0.0f) + arguments.noise;
  float still = eased(2.0f - motion * arguments.strictness);
  if (sum.w > arguments.trusted) still *= eased(2.0f - fabsf(log2f(own / known)) * arguments.pixel_strictness);
  const float exposed = eased((arguments.clip - largest(values)) * arguments.per_fade);
  const float reach = fmaxf(pixel.w, sum.w > 0.0f && own > known ? 0.01f : 0.0f);
  const float weight = pixel.w * exposed * arguments.weight * (still + arguments.despite_motion) + reach * arguments.last_resort * (still + 1e-3f);
  arguments.sums.store(x, y, sum + with_alpha(light, 1.0f) * weight);
}
