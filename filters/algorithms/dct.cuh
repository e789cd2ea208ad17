// The DCT of 8×8 values in registers.
#pragma once
#include "framework/pixels.cuh"

// Half the cosines of 1 to 7 sixteenths of π.
constexpr float c1 = 0.4903926402f, c2 = 0.4619397663f, c3 = 0.4157348062f, c4 = 0.3535533906f;
constexpr float c5 = 0.2777851165f, c6 = 0.1913417162f, c7 = 0.0975451610f;

// The odd frequencies' matrix, which is its own transpose.
DEVICE float4 odd_part(float a, float b, float c, float d) {
  auto row = [&](float p, float q, float r, float s) { return fmaf(a, p, fmaf(b, q, fmaf(c, r, d * s))); };
  return {row(c1, c3, c5, c7), row(c3, -c7, -c1, -c5), row(c5, -c1, c7, c3), row(c7, -c5, c3, -c1)};
}

template <int Stride>
DEVICE void analyse(float* values) {
  auto at = [&](int i) -> float& { return values[i * Stride]; };
  const float4 odd = odd_part(at(0) - at(7), at(1) - at(6), at(2) - at(5), at(3) - at(4));
  const float a = at(0) + at(7), b = at(1) + at(6), c = at(2) + at(5), d = at(3) + at(4);
  at(0) = ((a + d) + (b + c)) * c4, at(4) = ((a + d) - (b + c)) * c4;
  at(2) = fmaf(a - d, c2, (b - c) * c6), at(6) = fmaf(a - d, c6, (b - c) * -c2);
  at(1) = odd.x, at(3) = odd.y, at(5) = odd.z, at(7) = odd.w;
}

template <int Stride>
DEVICE void synthesise(float* values) {
  auto at = [&](int i) -> float& { return values[i * Stride]; };
  const float4 odd = odd_part(at(1), at(3), at(5), at(7));
  const float outer = (at(0) + at(4)) * c4, inner = (at(0) - at(4)) * c4;
  const float wide = fmaf(at(2), c2, at(6) * c6), narrow = fmaf(at(2), c6, at(6) * -c2);
  const float a = outer + wide, b = inner + narrow, c = inner - narrow, d = outer - wide;
  at(0) = a + odd.x, at(7) = a - odd.x, at(1) = b + odd.y, at(6) = b - odd.y;
  at(2) = c + odd.z, at(5) = c - odd.z, at(3) = d + odd.w, at(4) = d - odd.w;
}

DEVICE void analyse_patch(float (&patch)[64]) {
  unrolled<0, 8>([&](auto row) { analyse<1>(patch + 8 * row); });
  unrolled<0, 8>([&](auto column) { analyse<8>(patch + column); });
}
