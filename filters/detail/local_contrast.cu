// The fast local Laplacian filter of Aubry and others. The luminance is remapped around each of
// eight intensities, and a pixel takes its detail from the two pyramids nearest to its own.
#include "algorithms/no_data.cuh"
#include "algorithms/pyramid.cuh"

constexpr int last_intensity = 7;

// Four of the remapped images, from `first` on.
template <typename Members>
struct Remapped : Derived<Members, 4> {
  DEVICE float4 load(int x, int y) const {
    const float luma = this->luma.load(x, y).x;
    float4 result;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float difference = luma - (this->first + i) * (1.0f / last_intensity);
      const float near = fast_exp2(difference * difference * this->falloff);
      const float far = difference > 0.0f ? this->far_gains[0] : this->far_gains[1];
      channel(result, i) = difference * fmaf(this->detail - far, near, 1.0f + far);
    }
    return result;
  }
};

// The luminance where there is data, and 1 there. Both are 0 elsewhere.
template <typename Members>
struct Known : Derived<Members, 3> {
  DEVICE float4 load(int x, int y) const {
    if (is_no_data(this->source.load(x, y))) return {};
    return {this->luma.load(x, y).x, 1.0f, 0.0f, 0.0f};
  }
};

template <typename Members>
struct Relit : Finisher<Members, Relit<Members>> {
  DEVICE float4 finish(int x, int y, float4 wanted) const {
    const float4 pixel = sample(this->source, x, y);
    return with_alpha(colour_of(pixel) + (wanted.x - this->luma.load(x, y).x), pixel.w);
  }
};

// The smallest level, which still has its shares, as means.
template <typename Source>
struct Means {
  static constexpr bool finite = true;
  const Source& level;
  int width, height;

  DEVICE float4 load(int x, int y) const {
    const float4 value = level.load(x, y);
    return Source::channels == 1 ? value : value * (1.0f / fmaxf(value.y, 1e-9f));
  }
};

// What a level lacks of its data comes from the next smaller one.
KERNEL fill(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const auto& coarse = arguments.coarse;
  float4 known = arguments.known.load(x, y);
  if (known.y < 1.0f)
    known.x += (1.0f - known.y) * doubled(Means<decltype(arguments.coarse)>{coarse, coarse.width, coarse.height}, x, y).x;
  arguments.target.store(x, y, known);
}

// A tile's smallest level, from the whole picture's. Where nothing has changed it adds two zeros.
KERNEL carry(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int column = arguments.left + x, row = arguments.top + y;
  const float4 by_picture = arguments.guide.load(x, y) - arguments.kept_guide.load(column, row);
  const float4 by_values = arguments.with_new_values.load(column, row) - arguments.with_old_values.load(column, row);
  arguments.target.store(x, y, arguments.kept_result.load(column, row) + by_picture + by_values);
}

KERNEL collapse(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float position = __saturatef(arguments.guide.load(x, y).x) * last_intensity;
  float4 bands[2] = {arguments.darker.load(x, y) - doubled(arguments.coarse_darker, x, y),
                     arguments.lighter.load(x, y) - doubled(arguments.coarse_lighter, x, y)};
  float result = doubled(arguments.coarse_result, x, y).x;
#pragma unroll
  for (int i = 0; i <= last_intensity; ++i)
    result = fmaf(channel(bands[i / 4], i % 4), __saturatef(1.0f - fabsf(position - i)), result);
  arguments.target.store(x, y, with_alpha(grey(result), 1.0f));
}
