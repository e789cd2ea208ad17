#include "algorithms/no_data.cuh"
#include "algorithms/patch_match.cuh"

// Floats in the order of unsigned numbers, all above 0.
DEVICE unsigned ordered(float value) {
  const unsigned bits = __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 1u << 31;
}
DEVICE float unordered(unsigned bits) { return __uint_as_float(bits >> 31 ? bits ^ 1u << 31 : ~bits); }

// As `_Scale` in fill.py.
struct Scale {
  float low, span, inverse;
  bool takes_roots;

  DEVICE Scale(const unsigned* ends, bool takes_roots) : takes_roots(takes_roots) {
    low = -unordered(ends[0]), span = fmaxf(unordered(ends[1]) - low, 1e-30f), inverse = 1.0f / span;
  }
  DEVICE float3 encode(float3 colour) const {
    const float3 share = saturated((colour - low) * inverse);
    return takes_roots ? each(share, [](float value) { return sqrtf(sqrtf(value)); }) : share;
  }
  DEVICE float3 decode(float3 share) const {
    share = saturated(share);
    return (takes_roots ? share * share * (share * share) : share) * span + low;
  }
};

template <typename Arguments>
DEVICE float weight_at(const Arguments& arguments, int x, int y) {
  return __saturatef((arguments.mask.load(x, y).x - arguments.faintest) * arguments.gain);
}
template <typename Arguments>
DEVICE float opacity_of(const Arguments& arguments, float4 pixel) {
  return arguments.heeds_alpha ? __saturatef(pixel.w) : 1.0f;
}

// A thread takes a cell. Those outside the hole give the picture's range.
KERNEL find_hole(const Arguments arguments) {
  const auto [left, top] = thread_position(arguments);
  const auto& source = arguments.source;
  if (!inside(source, left, top)) return;
  bool is_hole = false;
  unsigned low = 0, high = 0;
  for (int y = top; y < min(top + cell, source.height); ++y) {
    for (int x = left; x < min(left + cell, source.width); ++x) {
      const float4 pixel = sample(source, x, y);
      is_hole |= weight_at(arguments, x, y) > 0.0f || is_no_data(pixel);
      if (opacity_of(arguments, pixel) > 0.0f)
        low = max(low, ordered(-smallest(colour_of(pixel)))), high = max(high, ordered(largest(colour_of(pixel))));
    }
  }
  arguments.cells[top / cell * ((source.width + cell - 1) / cell) + left / cell] = is_hole;
  if (!is_hole && low > arguments.ends[0]) atomicMax(arguments.ends, low);
  if (!is_hole && high > arguments.ends[1]) atomicMax(arguments.ends + 1, high);
}

KERNEL make_guide(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  const auto& source = arguments.source;
  if (!inside(source, x, y)) return;
  if (arguments.cells[y / cell * ((source.width + cell - 1) / cell) + x / cell])
    return arguments.level.set(x, y, {{}, Guide::hole | Guide::touched});
  const float4 pixel = sample(source, x, y);
  const float3 share = Scale(arguments.ends, arguments.takes_roots).encode(colour_of(pixel)) * opacity_of(arguments, pixel);
  arguments.level.set(x, y, {{int(rintf(share.x * white)), int(rintf(share.y * white)), int(rintf(share.z * white))}});
}

KERNEL paint_hole(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int x = position.x, y = position.y;
  if (!inside(arguments.source, x, y)) return;
  float weight = weight_at(arguments, x, y);
  if (weight == 0.0f || !arguments.ends[0]) return arguments.target.store(x, y, arguments.source.load(x, y));
  const Scale scale(arguments.ends, arguments.takes_roots);
  float3 sum = {};
  float alpha = 0.0f, seen = 0.0f, total = 0.0f;
  arguments.level.votes(x, y, [&](int tent, const Match& match) {
    const float4 pixel = sample(arguments.source, x + match.x, y + match.y);
    const float3 shift = float3{float(match.shift[0]), float(match.shift[1]), float(match.shift[2])};
    const float share = float(tent) * tent * tent, visible = share * opacity_of(arguments, pixel);
    sum = sum + (scale.encode(colour_of(pixel)) + shift * (1.0f / (area * white))) * visible;
    alpha += pixel.w * share, seen += visible, total += share;
  });
  const float4 given = sample(arguments.source, x, y);
  const Guide smooth = arguments.level.at(x, y);
  const float3 guessed = float3{float(smooth.values[0]), float(smooth.values[1]), float(smooth.values[2])};
  const float3 colour = scale.decode(seen > 0.0f ? sum * (1.0f / seen) : guessed * (1.0f / white));
  alpha = total > 0.0f ? alpha / total : given.w;
  if (is_no_data(given)) weight = 1.0f;
  const float joined = given.w * (1.0f - weight) + alpha * weight;
  if (arguments.heeds_alpha && joined > 0.0f) weight *= alpha / joined;
  arguments.target.store(x, y, with_alpha(colour_of(given) * (1.0f - weight) + colour * weight, joined));
}
