// As in highlights.py.
#pragma once
#include "framework/pixels.cuh"

constexpr float fading = 0.8f, agreeing = 0.04f, disagreeing = 0.12f;

DEVICE float bright_side(float mean, float most) {
  return mix(mean, most, eased((mean / fmaxf(most, 1e-6f) - 0.85f) * (1 / (0.7f - 0.85f))));
}

DEVICE float3 restored(float3 fills, float3 balanced, float3 outer, float3 inner) {
  const float3 kept = each(fills, [](float fill) { return float(fill < 1.0f); });
  const float count = dot(kept, grey(1.0f));
  const float3 rim = count == 2.0f ? outer : inner;
  const float3 clipped = grey(1.0f) - kept;
  const float total = dot(balanced, kept), level = total / fmaxf(count, 1.0f);
  const float3 by_rim = rim * (total / fmaxf(dot(rim, kept), 1e-6f));
  const float error = largest(each((balanced - by_rim) * kept, [](float gap) { return fabsf(gap); })) / fmaxf(total, 1e-6f);
  const float3 estimate = mix(grey(level), by_rim, eased((error - disagreeing) * (1 / (agreeing - disagreeing))));
  const float least = fminf(smallest(balanced + clipped * 1e9f), level);
  const float3 gain = each(estimate, [&](float value) { return fmaxf(value, least); }) - balanced;
  const float3 colour = balanced + clipped * each(gain, [](float value) { return fmaxf(value, 0.0f); });
  const float white = dot(inner, grey(1 / 3.0f)) * largest(balanced * each(inner, fast_reciprocal));
  return mix(colour, grey(white), eased((smallest(fills) - fading) * (1 / (1 - fading))));
}
