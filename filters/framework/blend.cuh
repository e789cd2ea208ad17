// The blend modes of W3C's Compositing and Blending Level 1, as in blend.py.
#pragma once
#include "framework/vectors.cuh"

namespace blending {

enum Mode { normal, multiply, screen, overlay, darken, lighten, soft_light, difference, hue, saturation, color, luminosity };

constexpr float least_spread = 1e-6f, headroom = 16.0f;

DEVICE float lowest(float3 colour) { return fminf(colour.x, fminf(colour.y, colour.z)); }
DEVICE float highest(float3 colour) { return fmaxf(colour.x, fmaxf(colour.y, colour.z)); }
DEVICE float luminosity_of(float3 colour) { return dot(colour, {0.3f, 0.59f, 0.11f}); }

DEVICE float3 with_luminosity(float3 colour, float3 model, float floor, float ceiling) {
  const float wanted = luminosity_of(model);
  const float3 offsets = colour - luminosity_of(colour);
  const float room = fminf(__fdividef(wanted - floor, fmaxf(-lowest(offsets), least_spread)),
                           __fdividef(ceiling - wanted, fmaxf(highest(offsets), least_spread)));
  return offsets * __saturatef(room) + wanted;
}

DEVICE float3 with_saturation(float3 colour, float3 model) {
  const float spread = highest(colour) - lowest(colour);
  const float scale = spread > least_spread ? __fdividef(highest(model) - lowest(model), spread) : 0.0f;
  return (colour - lowest(colour)) * scale;
}

template <int Chosen>
DEVICE float of_channel(float below, float above) {
  if constexpr (Chosen == multiply) return below * above;
  else if constexpr (Chosen == screen) return below + above - below * above;
  else if constexpr (Chosen == overlay)
    return below <= 0.5f ? 2.0f * below * above : 1.0f - 2.0f * (1.0f - below) * (1.0f - above);
  else if constexpr (Chosen == darken) return fminf(below, above);
  else if constexpr (Chosen == lighten) return fmaxf(below, above);
  else if constexpr (Chosen == soft_light) {
    const float lifted = below <= 0.25f ? ((16.0f * below - 12.0f) * below + 4.0f) * below : fast_sqrt(below);
    return below + (2.0f * above - 1.0f) * (above <= 0.5f ? below * (1.0f - below) : lifted - below);
  } else if constexpr (Chosen == difference) return fabsf(below - above);
  else return above;
}

template <int Chosen, bool Overshoots>
DEVICE float3 blended(float3 below, float3 above) {
  const float3 excess = Overshoots ? below - saturated(below) : float3{};
  if constexpr (Chosen < hue) {
    constexpr bool is_bounded = Chosen == screen || Chosen == overlay || Chosen == soft_light;
    if constexpr (is_bounded) below = saturated(below), above = saturated(above);
    const float3 result = {of_channel<Chosen>(below.x, above.x), of_channel<Chosen>(below.y, above.y),
                           of_channel<Chosen>(below.z, above.z)};
    return is_bounded && Overshoots ? result + excess : result;
  } else {
    const float floor = headroom * fminf(lowest(excess), 0.0f), ceiling = headroom * fmaxf(highest(excess), 0.0f) + 1.0f;
    const float3 bounded = Overshoots ? each(above, [=](float value) { return fminf(fmaxf(value, floor), ceiling); }) : saturated(above);
    if constexpr (!Overshoots) below = saturated(below);
    if constexpr (Chosen == hue) return with_luminosity(with_saturation(bounded, below), below, floor, ceiling);
    if constexpr (Chosen == saturation) return with_luminosity(with_saturation(below, bounded), below, floor, ceiling);
    if constexpr (Chosen == color) return with_luminosity(bounded, below, floor, ceiling);
    const float3 result = with_luminosity(below, bounded, floor, ceiling), lost = above - bounded;
    return Overshoots ? result + (fmaxf(lowest(lost), 0.0f) + fminf(highest(lost), 0.0f)) : result;
  }
}

}  // namespace blending
