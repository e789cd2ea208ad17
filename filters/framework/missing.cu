#include "framework/pixels.cuh"

namespace missing {
enum Method { nearest, average, resample, mark };
constexpr float marked = -9999.0f, rounding = 1e-6f, least_share = 1e-12f;
constexpr float nowhere = 1e9f;  // in place of an offset
}

// For each channel, the offset of the nearest valid value in its row.
KERNEL search_rows(const Arguments arguments) {
  const auto& source = arguments.source;
  const auto [x, y] = thread_position(arguments);
  if (!inside(source, x, y)) return;
  float4 offsets = {missing::nowhere, missing::nowhere, missing::nowhere, missing::nowhere};
  // 0, -1, 1, -2, 2 and so on.
  for (int step = 0, open = 4; open && step <= arguments.radius; step = step < 0 ? -step : -step - 1) {
    if (x + step < 0 || x + step >= source.width) continue;
    float4 pixel = source.load(x + step, y);
#pragma unroll
    for (int c = 0; c < 4; ++c)
      if (channel(offsets, c) == missing::nowhere && is_finite(channel(pixel, c)))
        channel(offsets, c) = step, --open;
  }
  arguments.target.store(x, y, offsets);
}

template <typename Arguments>
DEVICE float nearest_valid(const Arguments& arguments, int x, int y, int c) {
  float least = missing::nowhere;
  int2 best = {-1, -1};
  for (int step = 0; abs(step) <= least && step <= arguments.radius; step = step < 0 ? -step : -step - 1) {
    if (y + step < 0 || y + step >= arguments.source.height) continue;
    float4 offsets = arguments.offsets.load(x, y + step);
    const float offset = channel(offsets, c), distance = fabsf(offset) + abs(step);
    if (offset != missing::nowhere && (distance < least || (distance == least && step < 0)))
      least = distance, best = {x + int(offset), y + step};
  }
  if (best.x < 0) return 0.0f;
  float4 pixel = arguments.source.load(best.x, best.y);
  return channel(pixel, c);
}

KERNEL fill_missing(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.source, x, y)) return;
  constexpr bool is_marked = Arguments::name == missing::mark;
  float4 pixel = arguments.source.load(x, y), marks;
#pragma unroll
  for (int c = 0; c < 4; ++c) {
    const bool is_valid = is_finite(channel(pixel, c));
    channel(marks, c) = is_valid != (Arguments::name == missing::resample);
    if (is_valid) continue;
    if (c < 3 && (Arguments::zeroes || is_marked)) channel(pixel, c) = is_marked ? missing::marked : 0.0f;
    else if constexpr (Arguments::searches) channel(pixel, c) = nearest_valid(arguments, x, y, c);
  }
  arguments.target.store(x, y, pixel);
  if constexpr (Arguments::has_shares)
    arguments.marks.store(x, y, with_alpha(colour_of(marks), Arguments::zeroes ? pixel.w : 1.0f));
}

// A target that takes straight colour, renormalises it, and puts the missing values back.
template <typename Members>
struct Restoring : Members {
  static constexpr int channels = decltype(Members::source)::channels;
  static constexpr bool raw = false, finite = false, moves = Members::name == missing::resample;

  DEVICE float4 restored(int x, int y, float4 pixel) const {
    if constexpr (Members::has_shares) {
      float4 shares = this->shares.load(x, y);
#pragma unroll
      for (int c = 0; c < 3; ++c) {
        const float share = moves ? 1.0f - channel(shares, c) : channel(shares, c);
        if (Members::zeroes && fabsf(share - 1.0f) > missing::rounding && share > missing::least_share)
          channel(pixel, c) /= share;
        if (moves && share < 0.5f) channel(pixel, c) = this->missing;
      }
    }
    if constexpr (!moves) {
      float4 given = this->source.load(x, y);
      const bool is_whole = is_finite(colour_of(given));
#pragma unroll
      for (int c = 0; c < 4; ++c) {
        float& value = channel(pixel, c);
        if (Members::mixes && c < 3 && !is_whole) value = this->missing;
        if (!is_finite(channel(given, c)) && (Members::name != missing::mark || value == missing::marked))
          value = channel(given, c);
      }
    }
    return pixel;
  }

  DEVICE void store(int x, int y, float4 pixel) const { this->target.store(x, y, restored(x, y, pixel)); }

  template <int Length>
  DEVICE void store_run(int x, int y, const float4 (&pixels)[Length]) const {
    float4 run[Length] = {};
#pragma unroll
    for (int i = 0; i < Length; ++i)
      if (x + i < this->width) run[i] = restored(x + i, y, pixels[i]);
    this->target.store_run(x, y, run);
  }
};
