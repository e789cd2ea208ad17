// As in oklab.py.
#pragma once
#include "framework/vectors.cuh"

// The cube roots of the three cones' responses. Oklab is a linear map of them.
DEVICE float3 cone_roots(float3 light) {
  const float3 cones = {fused_dot(light, {0.4122214708f, 0.5363325363f, 0.0514459929f}),
                        fused_dot(light, {0.2119034982f, 0.6806995451f, 0.1073969566f}),
                        fused_dot(light, {0.0883024619f, 0.2817188376f, 0.6299787005f})};
  return each(cones, [](float value) { return copysignf(fast_pow(fminf(fabsf(value), 1e15f), 1.0f / 3), value); });
}

DEVICE float3 from_cone_roots(float3 roots) {
  const float3 cones = roots * roots * roots;
  return {fused_dot(cones, {4.0767416613f, -3.3077115904f, 0.2309699287f}),
          fused_dot(cones, {-1.2684380041f, 2.6097574007f, -0.3413193963f}),
          fused_dot(cones, {-0.0041960865f, -0.7034186145f, 1.7076147009f})};
}

DEVICE float3 to_oklab(float3 light) {
  const float3 roots = cone_roots(light);
  return {fused_dot(roots, {0.2104542553f, 0.7936177850f, -0.0040720468f}),
          fused_dot(roots, {1.9779984951f, -2.4285922050f, 0.4505937099f}),
          fused_dot(roots, {0.0259040371f, 0.7827717662f, -0.8086757660f})};
}

DEVICE float3 from_oklab(float3 lab) {
  return from_cone_roots({fused_dot(lab, {0.9999999985f, 0.3963377922f, 0.2158037581f}),
                          fused_dot(lab, {1.0000000089f, -0.1055613423f, -0.0638541748f}),
                          fused_dot(lab, {1.0000000547f, -0.0894841821f, -1.2914855379f})});
}

// atan2 within 3e-7, in half its instructions.
DEVICE float hue_of(float3 lab) {
  const float a = fabsf(lab.y), b = fabsf(lab.z), ratio = fminf(a, b) * fast_reciprocal(fmaxf(a, b) + 1e-30f);
  constexpr float terms[] = {-0.004072933f, 0.021945309f, -0.056061391f, 0.096561330f,
                             -0.139157572f, 0.199485007f, -0.333301060f, 0.999999437f};
  float angle = terms[0];
#pragma unroll
  for (int i = 1; i < 8; ++i) angle = fmaf(angle, ratio * ratio, terms[i]);
  angle = b > a ? fmaf(angle, -ratio, 1.570796327f) : angle * ratio;
  return copysignf(lab.y < 0.0f ? 3.141592654f - angle : angle, lab.z);
}
