// As in highlights.py.
#pragma once
#include "framework/pixels.cuh"

constexpr float fading = 0.8f, agreeing = 1.15f, disagreeing = 1.5f;

DEVICE float bright_side(float mean, float most) {
  return mix(mean, most, eased((mean / fmaxf(most, 1e-6f) - 0.85f) * (1 / (0.7f - 0.85f))));
}

DEVICE float3 restored(float3 fills, float3 balanced, float3 rim) {
  const float3 kept = each(fills, [](float fill) { return float(fill < 1.0f); });
  const float3 ratios = balanced * each(rim, fast_reciprocal), clipped = grey(1.0f) - kept;
  const float count = dot(kept, grey(1.0f));
  const float3 share = kept * fast_reciprocal(fmaxf(count, 1.0f));
  const float scale = count ? dot(ratios, share) : largest(ratios);
  const float least = fmaxf(smallest(ratios * kept + clipped * 1e9f), 1e-6f);
  const float trust = eased((largest(ratios * kept) / least - disagreeing) * (1 / (agreeing - disagreeing)));
  const float3 gain = mix(grey(dot(balanced, share)), rim * scale, trust) - balanced;
  const float3 colour = balanced + clipped * each(gain, [](float value) { return fmaxf(value, 0.0f); });
  return mix(colour, grey(largest(colour)), eased((smallest(fills) - fading) * (1 / (1 - fading))));
}
