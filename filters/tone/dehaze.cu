// As in dehaze.py.
#include "framework/planes.cuh"

constexpr int patch_radius = 4;

DEVICE float3 visible(float4 pixel) {
  return each(colour_of(pixel) * pixel.w, [](float value) { return fminf(fmaxf(value, 0.0f), 1e4f); });
}

DEVICE float3 inverse_of(float3 air) { return each(air, [](float value) { return 1.0f / value; }); }

DEVICE float guide_of(float3 colour, float3 inverse_air) { return fminf(dot(colour, inverse_air) * (1.0f / 3), 2.0f); }

KERNEL reduce_scene(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int left = x * arguments.factor, top = y * arguments.factor;
  const int width = min(arguments.factor, arguments.source.width - left);
  const int height = min(arguments.factor, arguments.source.height - top);
  float3 sum = {};
  for (int row = 0; row < height; ++row) {
#pragma unroll 4
    for (int column = 0; column < width; ++column) sum = sum + visible(sample(arguments.source, left + column, top + row));
  }
  arguments.target.store(x, y, with_alpha(sum * (1.0f / (width * height)), 0.0f));
}

KERNEL erode_scene(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  float3 low = grey(1e4f);
  for (int row = -patch_radius; row <= patch_radius; ++row) {
#pragma unroll
    for (int column = -patch_radius; column <= patch_radius; ++column) {
      const float4 other = sample(arguments.source, x + column, y + row);
      low = {fminf(low.x, other.x), fminf(low.y, other.y), fminf(low.z, other.z)};
    }
  }
  const float dark = fmaxf(smallest(low), 0.05f);
  arguments.target.store(x, y, with_alpha(low, fast_pow(dark / (1.0f + dark), 24.0f)));
}

// One block.
KERNEL find_airlight(const Arguments arguments) {
  __shared__ float4 sums[Arguments::threads];
  const int thread = threadIdx.x, count = arguments.small.width * arguments.small.height;
  float4 sum = {};
#pragma unroll 8
  for (int i = thread; i < count; i += Arguments::threads)
    sum = multiply_add(with_alpha(colour_of(__ldg(arguments.small.words + i)), 1.0f), __ldg(arguments.lows.words + i).w, sum);
  sums[thread] = sum;
  for (int half = Arguments::threads / 2; half; half /= 2) {
    __syncthreads();
    if (thread < half) sums[thread] = sum = sum + sums[thread + half];
  }
  if (thread == 0) *arguments.air = with_alpha(each(colour_of(sum), [&](float value) { return fmaxf(value / sum.w, 0.01f); }), 0.0f);
}

KERNEL measure_haze(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float3 inverse_air = inverse_of(colour_of(*arguments.air));
  float haze = 0.0f;
  for (int row = -patch_radius; row <= patch_radius; ++row) {
#pragma unroll
    for (int column = -patch_radius; column <= patch_radius; ++column)
      haze = fmaxf(haze, smallest(colour_of(sample(arguments.lows, x + column, y + row)) * inverse_air));
  }
  haze = fminf(haze, 1.0f);
  const float guide = guide_of(colour_of(arguments.small.load(x, y)), inverse_air);
  arguments.target.store(x, y, {guide, haze, guide * guide, guide * haze});
}

// The slope and the offset of the haze as a line in the guide.
template <typename Members>
struct Fitted : Derived<Members, 3> {
  DEVICE float4 load(int x, int y) const {
    const float4 mean = this->means.load(x, y);
    const float slope = (mean.w - mean.x * mean.y) / (mean.z - mean.x * mean.x + 1e-3f);
    return {slope, mean.y - slope * mean.x, 0.0f, 0.0f};
  }
};

KERNEL lift_haze(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
  const float3 air = colour_of(*arguments.air), inverse_air = inverse_of(air);
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(arguments.target, x, y)) return;
    const float4 pixel = sample(arguments.source, x, y);
    const float4 fit = bilinear((arguments.left + x + 0.5f) * arguments.scale, (arguments.top + y + 0.5f) * arguments.scale,
                                [&](int column, int row) { return sample(arguments.fits, column, row); });
    const float haze = __saturatef(fmaf(fit.x, guide_of(visible(pixel), inverse_air), fit.y));
    const float passed = fmaxf(1.0f - arguments.share * haze, 0.2f);
    arguments.target.store(x, y, with_alpha(multiply_add(colour_of(pixel) - air, __fdividef(1.0f, passed), air), pixel.w));
  }
}
