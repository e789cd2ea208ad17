// As Warp in placement.py.

struct PackedWarp {
  float first[9], bend, last[9];

  static DEVICE float2 projected(const float (&m)[9], float2 p) {
    const float depth = fmaxf(fmaf(m[6], p.x, fmaf(m[7], p.y, m[8])), 1e-6f);
    return {fmaf(m[0], p.x, fmaf(m[1], p.y, m[2])) / depth, fmaf(m[3], p.x, fmaf(m[4], p.y, m[5])) / depth};
  }

  DEVICE float2 back(float2 point) const {
    point = projected(first, point);
    const float scale = fmaf(bend, fmaf(point.x, point.x, point.y * point.y), 1.0f);
    return projected(last, {point.x * scale, point.y * scale});
  }
};

template <typename Members>
struct Warps : Members {
  DEVICE float2 operator()(float x, float y) const {
    float2 point = {x, y};
    for (int i = 0; i < this->count; ++i) point = reinterpret_cast<const PackedWarp*>(this->numbers)[i].back(point);
    return point;
  }
};
