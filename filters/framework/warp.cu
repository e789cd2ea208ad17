// As Warp in placement.py.

// Aligned, so that it is read four numbers at a time.
struct alignas(16) PackedWarp {
  float first[9], last[9], tangential[2], bend[6];

  static DEVICE float2 projected(const float (&m)[9], float2 p) {
    const float depth = fmaxf(fmaf(m[6], p.x, fmaf(m[7], p.y, m[8])), 1e-6f);
    return {fmaf(m[0], p.x, fmaf(m[1], p.y, m[2])) / depth, fmaf(m[3], p.x, fmaf(m[4], p.y, m[5])) / depth};
  }

  DEVICE float2 back(float2 point) const {
    point = projected(first, point);
    const float square = fmaf(point.x, point.x, point.y * point.y), radius = sqrtf(square);
    float scale = bend[5];
#pragma unroll
    for (int i = 4; i >= 0; --i) scale = fmaf(scale, radius, bend[i]);
    scale = fmaf(scale, radius, 1.0f) + 2.0f * fmaf(tangential[0], point.x, tangential[1] * point.y);
    return projected(last, {fmaf(tangential[0], square, point.x * scale), fmaf(tangential[1], square, point.y * scale)});
  }
};

template <typename Members>
struct Warps : Members {
  DEVICE float2 operator()(float x, float y) const {
    float2 point = {x, y};
    for (int i = 0; i < this->count; ++i) point = PackedWarp(reinterpret_cast<const PackedWarp*>(this->numbers)[i]).back(point);
    return point;
  }
};
