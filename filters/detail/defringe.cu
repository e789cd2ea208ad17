#include "framework/pixels.cuh"

// Neither red nor blue loses more than so many times the purple, so that red and blue things stay.
constexpr float most_excess = 4.0f, least_purple = 1e-6f;

DEVICE float purple_of(float4 pixel) {
  const float red = pixel.x - pixel.y, blue = pixel.z - pixel.y;
  return fmaxf(fminf(fminf(red, blue), 2.0f * blue - red), 0.0f);
}

// One erosion of these finds the least purple around a pixel, and both ends of its green.
KERNEL mark_purple(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float4 pixel = sample_weighted(arguments.source, x, y);
  arguments.target.store(x, y, float4{purple_of(pixel), pixel.y, -pixel.y, 1.0f});
}

template <typename Members>
struct Defringed : Finisher<Members, Defringed<Members>> {
  // The purple of `opened` belongs to wide things.
  DEVICE float4 finish(int x, int y, float4 opened) const {
    const float4 least = this->least.load(x, y), pixel = sample(this->source, x, y);
    const float edge = __saturatef((-least.z - least.y - this->threshold) * this->steepness);
    const float purple = purple_of(weighted<decltype(Members::source)>(pixel));
    const float share = this->amount * edge * (purple - opened.x) / (purple + least_purple);
    auto cleaned = [&](float value) {
      return value - share * fminf(fmaxf(value - pixel.y, 0.0f), most_excess * purple_of(pixel));
    };
    return {cleaned(pixel.x), pixel.y, cleaned(pixel.z), pixel.w};
  }
};
