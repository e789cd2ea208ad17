#include "framework/planes.cuh"
#include "merges/warping.cuh"

// Adds a frame to the region of the sums that it reaches. See Camera, Exposure and Share in stitching/.
KERNEL add_frame(const Arguments arguments) {
  const auto [column, row] = thread_position(arguments);
  if (!inside(arguments, column, row)) return;
  const int x = arguments.x + column, y = arguments.y + row;
  const float2 across = arguments.columns[x], down = arguments.rows[y];
  const float3 ray = {across.x * down.y, down.x, across.y * down.y};
  auto seen = [&](int axis) { return fused_dot(as_colour(arguments.matrix + 3 * axis), ray); };
  if (seen(2) < 1e-6f) return;
  const float3 straight = float3{seen(0), seen(1), 0.0f} * (1.0f / seen(2));
  const float square = fminf(dot(straight, straight), arguments.most_bent);
  const float3 point = straight * fmaf(fmaf(arguments.bend[1], square, arguments.bend[0]), square, 1.0f);
  auto moved = [&](const float* m) { return float2{fmaf(m[0], point.x, m[2]), fmaf(m[4], point.y, m[5])}; };

  const auto& source = arguments.frame.source;
  const float2 place = moved(arguments.to_pixels), cell = moved(arguments.to_cells);
  auto is_within = [&](float at, int side) { return fabsf(at + 0.5f - 0.5f * side) <= 0.5f * side + arguments.slack; };
  if (!is_within(place.x, source.width) || !is_within(place.y, source.height)) return;
  const float4 blending = bilinear(cell.x + 0.5f, cell.y + 0.5f, [&](int i, int j) { return sample(arguments.blending, i, j); });
  if (blending.w <= 0.0f) return;

  auto held = [](float at, int side) { return fminf(fmaxf(at, 0.0f), side - 1); };
  const float4 pixel = arguments.frame(held(place.x, source.width), held(place.y, source.height));
  const float out = fminf(dot(point, point), 1.0f), falloff = out * fmaf(out, arguments.falloff[1], arguments.falloff[0]);
  const float3 gains = each(as_colour(arguments.gains) + falloff, [](float logarithm) { return expf(logarithm); });
  const float3 colour = arguments.canvas.encode(arguments.canvas.decode(colour_of(pixel)) * gains) + colour_of(blending);
  arguments.sums.store(x, y, multiply_add(with_alpha(colour, 1.0f), blending.w * pixel.w, arguments.sums.load(x, y)));
  if constexpr (Arguments::has_alpha) arguments.totals[(long long)y * arguments.sums.width + x] += blending.w;
}

KERNEL finish_panorama(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 sum = arguments.sums.load(x, y);
  const float total = Arguments::has_alpha ? arguments.totals[(long long)y * arguments.sums.width + x] : sum.w;
  float3 colour = sum.w > 0.0f ? colour_of(sum) * (1.0f / fmaxf(sum.w, 1e-30f)) : grey(arguments.unseen);
  if (arguments.clips)
    colour = each(colour, [&](float value) {
      const float over = fmaxf(value - arguments.knee, 0.0f);
      return __saturatef(value - over + over / fmaf(arguments.shoulder, over, 1.0f));
    });
  arguments.target.store(x, y, with_alpha(colour, __saturatef(sum.w / fmaxf(total, 1e-30f))));
}
