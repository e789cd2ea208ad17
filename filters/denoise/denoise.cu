// As in denoise.py.
#include "framework/planes.cuh"

constexpr float third_root = 0.5773502692f, half_root = 0.7071067812f, sixth_root = 0.4082482905f;

template <typename Members>
struct Opponents : Derived<Members, Members::colours> {
  DEVICE float3 seen(int x, int y) const {
    return each(colour_of(sample_weighted(this->source, x, y)), [&](float value) {
      value = fminf(fmaxf(value, -1e6f), 1e6f);
      return this->roots ? fast_sqrt(fmaxf(value, 0.0f) + 1e-3f) : value;
    });
  }

  DEVICE float4 load(int x, int y) const {
    const float3 c = seen(x, y);
    if (Members::colours == 1) return opaque_grey(c.x);
    return {(c.x + c.y + c.z) * third_root, (c.x - c.z) * half_root, (c.x - 2.0f * c.y + c.z) * sixth_root, 1.0f};
  }
};

template <typename Members>
struct Restored : Finisher<Members, Restored<Members>> {
  DEVICE float4 finish(int x, int y, float4 clean) const {
    const float4 own = clean - this->noisy.load(x, y), pixel = sample(this->noisy.source, x, y);
    const float brightness = own.x * (1.0f - this->kept);
    float3 change = grey(brightness);
    if (decltype(this->noisy)::colours == 3)
      change = change * third_root + float3{1, 0, -1} * (own.y * half_root) + float3{1, -2, 1} * (own.z * sixth_root);
    if (this->noisy.roots) change = change * (change + this->noisy.seen(x, y) * 2.0f);
    return with_alpha(colour_of(pixel) + change, pixel.w);
  }
};

template <typename Members>
struct Sigmas : Members {
  DEVICE float operator()(int c, bool is_low) const {
    const float own = this->measured[(is_low ? this->low_row : this->row) * Members::colours + c];
    const float added = c ? this->measured[0] * this->blotches : 0.0f;
    return sqrtf(fmaf(own, own, added * added)) / (1 << this->scale);
  }
  DEVICE float share_at(int x, int y) const {
    if constexpr (Members::varies) {
      auto whole = [&](int at, int side) { return clamp(at, 0, (side - 1) >> this->scale) << this->scale; };
      return this->shares.load(whole(x, this->shares.width), whole(y, this->shares.height)).x;
    } else return 1.0f;
  }
};

KERNEL halve_scale(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  float4 sum = {};
#pragma unroll
  for (int i = 0; i < 4; ++i) sum = sum + sample(arguments.source, 2 * x + i % 2, 2 * y + i / 2);
  arguments.target.store(x, y, sum * 0.25f);
}

// `fine` and its half may hold only a part, from `left` and `top` on.
KERNEL merge_scales(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 lacking = bilinear(0.5f * x + 0.25f, 0.5f * y + 0.25f, [&](int column, int row) {
    return sample(arguments.coarse, column, row) - sample(arguments.halved, column - arguments.left / 2, row - arguments.top / 2);
  });
  arguments.target.store(x, y, sample(arguments.fine, x - arguments.left, y - arguments.top) + lacking);
}
