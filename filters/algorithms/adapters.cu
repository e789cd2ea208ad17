#include "algorithms/no_data.cuh"

template <typename Members>
struct Luma : Derived<Members, 1> {
  DEVICE float4 load(int x, int y) const {
    return with_alpha(grey(this->canvas.luma(colour_of(sample_weighted(this->source, x, y)))), 1.0f);
  }
};

template <typename Members>
struct Rounded : Derived<Members, 3> {
  DEVICE float4 load(int x, int y) const {
    const float3 colour = colour_of(made_finite<decltype(Members::source)>(this->source.load(x, y)));
    return with_alpha(each(colour, [&](float value) { return rintf(value * this->white) * this->level; }), 1.0f);
  }
};

template <typename Members>
struct Squares : Derived<Members, decltype(Members::source)::channels> {
  DEVICE float4 load(int x, int y) const {
    const float4 pixel = sample_weighted(this->source, x, y);
    auto square = [](float value) { return fminf(value * value, largest_square); };
    return with_alpha(each(colour_of(pixel), square), square(pixel.w));
  }
};

template <typename Members>
struct KeepingAlpha : Finisher<Members, KeepingAlpha<Members>> {
  DEVICE float4 finish(int x, int y, float4 pixel) const {
    return with_alpha(colour_of(pixel), this->source.load(x, y).w);
  }
};

template <typename Members>
struct KeepingNoData : Finisher<Members, KeepingNoData<Members>> {
  DEVICE float4 finish(int x, int y, float4 pixel) const {
    const float4 given = this->source.load(x, y);
    return is_no_data(given) ? given : pixel;
  }
};
