#include "framework/pixels.cuh"

// As in model/display.py.
template <typename Members>
struct Display : Members {
  DEVICE float3 displayed(float3 colour) const {
    colour = (colour - this->low) * this->scale;
    if constexpr (Members::is_tone_mapped) {
      const float3 own = each(colour, [](float value) { return fminf(fmaxf(value, 0.0f), 1e9f); });
      auto row = [&](int i) { return fmaxf(dot(own, as_colour(this->to_srgb + 3 * i)), 0.0f); };
      const float3 light = {row(0), row(1), row(2)};
      const float top = fmaxf(largest(light), this->knee), stops = fast_log2(top / this->knee);
      const float level = fminf(fast_exp2(stops / (1.0f + this->bend * stops)) * this->knee, 1.0f);
      const float kept = 1.0f / (1.0f + this->fading * (top - level));
      colour = light * (level / top * kept) + level * (1.0f - kept);
    }
    return colour;
  }
};

// Writes the frame's bytes and, in the same pass, the result at full depth.
template <typename Members>
struct Screen : Members {
  static constexpr int channels = decltype(Members::frame)::channels;
  static constexpr bool raw = false;

  DEVICE float4 shown(float4 pixel) const {
    float3 colour = this->display.displayed(colour_of(pixel));
    if constexpr (Members::emits_light) {
      // The screen cannot add light, so it gets as much alpha as carries it.
      const float3 light = colour * (pixel.w == 0.0f ? 1.0f : pixel.w);
      pixel.w = fmaxf(pixel.w, fminf(fmaxf(light.x, fmaxf(light.y, light.z)), 1.0f));
      colour = light * (1.0f / fmaxf(pixel.w, least_alpha));
    }
    return with_alpha(this->display.canvas.encode(colour), pixel.w);
  }

  DEVICE void store(int x, int y, float4 pixel) const {
    if constexpr (Members::keeps) this->kept.store(x, y, pixel);
    this->frame.store(x, y, shown(pixel));
  }

  template <int Length>
  DEVICE void store_run(int x, int y, const float4 (&pixels)[Length]) const {
    if constexpr (Members::keeps) this->kept.store_run(x, y, pixels);
    float4 run[Length];
#pragma unroll
    for (int i = 0; i < Length; ++i) run[i] = shown(pixels[i]);
    this->frame.store_run(x, y, run);
  }
};

// Area means, for a result that is larger than the largest texture.
KERNEL reduce_to_screen(const Arguments arguments) {
  const auto& source = arguments.source;
  const auto& target = arguments.target;
  const auto [x, y] = thread_position(arguments);
  if (!inside(target, x, y)) return;
  // In units that make every edge of both grids a whole number.
  const long long left = (long long)x * source.width, right = left + source.width;
  const long long top = (long long)y * source.height, bottom = top + source.height;
  float4 sum = {};
  float valid = 0.0f;
  for (long long row = top / target.height; row * target.height < bottom; ++row) {
    const float tall = min(bottom, (row + 1) * target.height) - max(top, row * target.height);
    for (long long column = left / target.width; column * target.width < right; ++column) {
      const float wide = min(right, (column + 1) * target.width) - max(left, column * target.width);
      if (Arguments::has_missing && !is_finite(colour_of(source.load(column, row)))) continue;
      sum = multiply_add(sample_weighted(source, column, row), tall * wide, sum);
      valid += tall * wide;
    }
  }
  const float scale = 1.0f / source.width / source.height;
  if (!Arguments::has_missing) store_weighted(target, x, y, sum * scale);
  else if (valid * scale >= 0.5f) store_weighted(target, x, y, sum * (1.0f / valid));
  else target.store(x, y, with_alpha(grey(arguments.missing), 1.0f));
}

// The weights of shaders/halved.frag, which serves the other routes.
KERNEL halve_frame(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  constexpr float binomial[4] = {0.125f, 0.375f, 0.375f, 0.125f};
  float4 sum = {};
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const float4 pixel = sample(arguments.source, 2 * x + i % 4 - 1, 2 * y + i / 4 - 1);
    const float weight = arguments.is_weighted ? 1.0f : pixel.w;
    sum = multiply_add(with_alpha(colour_of(pixel) * weight, pixel.w), binomial[i % 4] * binomial[i / 4], sum);
  }
  arguments.target.store(x, y, sum);
}
