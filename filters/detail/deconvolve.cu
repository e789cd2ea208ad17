#include "framework/planes.cuh"

constexpr float least_blur = 1e-6f, least_restored_alpha = 1e-3f;

DEVICE float bounded(float value) { return fminf(fmaxf(value, 0.0f), 1e20f); }

DEVICE float ratio_of(float seen, float blurred) { return __fdividef(seen, fmaxf(blurred, least_blur)); }

KERNEL split_planes(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int x = position.x, y = position.y;
  if (!inside(arguments.source, x, y)) return;
  float4 pixel = sample(arguments.source, x, y);
  const float alpha = bounded(pixel.w);
  auto store = [&](int plane, float value) { *arguments.planes.at(x, plane * arguments.source.height + y) = value; };
#pragma unroll
  for (int c = 0; c < Arguments::colours; ++c) store(c, bounded(channel(pixel, c)) * alpha);
  if (decltype(arguments.source)::channels == 4) store(Arguments::colours, alpha);
}

KERNEL join_planes(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int x = position.x, y = position.y;
  if (!inside(arguments.source, x, y)) return;
  auto plane = [&](int index) { return arguments.planes.load(x, index * arguments.source.height + y).x; };
  const float4 pixel = sample(arguments.source, x, y);
  const float3 given = each(colour_of(pixel), [](float value) { return bounded(value); });
  float3 colour = Arguments::colours == 3 ? float3{plane(0), plane(1), plane(2)} : grey(plane(0));
  if (decltype(arguments.source)::channels == 4)
    colour = multiply_add(given, least_restored_alpha, colour) * (1.0f / (plane(Arguments::colours) + least_restored_alpha));
  arguments.target.store(x, y, with_alpha(colour + (colour_of(pixel) - given), pixel.w));
}

template <typename Members>
struct Ratio : Finisher<Members, Ratio<Members>> {
  DEVICE float4 finish(int x, int y, float4 blurred) const { return opaque_grey(ratio_of(this->seen.load(x, y).x, blurred.x)); }
};

template <typename Members>
struct Improved : Finisher<Members, Improved<Members>> {
  DEVICE float4 finish(int x, int y, float4 blurred) const { return opaque_grey(this->guess.load(x, y).x * blurred.x); }
};

// A Gaussian of rows that arrive one by one. Each lane of a warp holds four of their columns.
template <int Radius>
struct RunningBlur {
  const float (&taps)[Radius + 1];
  float sums[2 * Radius][4] = {};

  // Replaces a row by the blur of the one that came `Radius` rows earlier.
  DEVICE void push(float (&row)[4]) {
    float line[4 + 2 * Radius];
#pragma unroll
    for (int i = 0; i < 4 + 2 * Radius; ++i) {
      const int lanes = (i - Radius + 8) / 4 - 2;
      const float value = row[(i - Radius + 8) % 4];
      line[i] = lanes < 0 ? __shfl_up_sync(~0u, value, -lanes) : lanes > 0 ? __shfl_down_sync(~0u, value, lanes) : value;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float across = line[i + Radius] * taps[0];
#pragma unroll
      for (int j = 1; j <= Radius; ++j) across = fmaf(line[i + Radius - j] + line[i + Radius + j], taps[j], across);
      row[i] = fmaf(across, taps[Radius], sums[0][i]);
#pragma unroll
      for (int j = 1; j < 2 * Radius; ++j) sums[j - 1][i] = fmaf(across, taps[j < Radius ? Radius - j : j - Radius], sums[j][i]);
      sums[2 * Radius - 1][i] = across * taps[Radius];
    }
  }
};

// A warp goes down a strip of one plane with both blurs of an iteration, so that each plane is
// read and written once.
KERNEL iterate(const Arguments arguments) {
  constexpr int radius = Arguments::radius, margin = Arguments::margin, rows = Arguments::run_height;
  const int width = arguments.seen.width, height = arguments.height;
  const int left = blockIdx.x * (128 - 2 * margin) - margin, x = left + 4 * threadIdx.x;
  const int first_row = block_row(arguments) / arguments.bands * height;
  const int top = (block_row(arguments) % arguments.bands * Arguments::block_height + threadIdx.y) * rows;
  if (top >= height) return;
  auto load = [&](const auto& plane, int y, float (&row)[4]) { plane.load_words(x, first_row + clamp(y, 0, height - 1), row); };

  RunningBlur<radius> of_guess{arguments.taps}, of_ratio{arguments.taps};
  float ratio[4] = {}, next[4];
  load(arguments.guess, top - 2 * radius, next);
  for (int y = top - 3 * radius; y < min(top + rows, height) + radius; ++y) {
    float row[4] = {next[0], next[1], next[2], next[3]}, seen[4], guess[4];
    load(arguments.guess, y + radius + 1, next);
    load(arguments.seen, y, seen);
    load(arguments.guess, y - radius, guess);
    of_guess.push(row);
    if (y < max(top - radius, 0)) continue;
    // Beyond a border the ratio repeats its own edge, which differs from the ratio of repeated edges.
    if (y < height) {
#pragma unroll
      for (int i = 0; i < 4; ++i) ratio[i] = ratio_of(seen[i], row[i]);
      if (left < 0 || left + 128 > width) {
        const int last = min(width - 1 - left, 127);
        const float own_last = last % 4 == 0 ? ratio[0] : last % 4 == 1 ? ratio[1] : last % 4 == 2 ? ratio[2] : ratio[3];
        const float first_edge = __shfl_sync(~0u, ratio[0], margin / 4), last_edge = __shfl_sync(~0u, own_last, last / 4);
#pragma unroll
        for (int i = 0; i < 4; ++i) ratio[i] = x < 0 ? first_edge : x + i >= width ? last_edge : ratio[i];
      }
    }
    for (int repeats = y == 0 ? radius : 0; repeats >= 0; --repeats) {
#pragma unroll
      for (int i = 0; i < 4; ++i) row[i] = ratio[i];
      of_ratio.push(row);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) guess[i] *= row[i];
    const bool is_own = x >= left + margin && x < min(left + 128 - margin, width);
    if (is_own && y - radius >= top) arguments.better.store_words(x, first_row + y - radius, guess);
  }
}
