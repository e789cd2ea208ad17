#pragma once
#include "framework/pixels.cuh"

// The weights of four neighbours, for a position this far past the second. Keys' cubic, with
// OpenCV's slope of -0.75 at 1.
DEVICE float4 cubic_weights(float past) {
  constexpr float slope = -0.75f;
  const float rest = 1.0f - past, outer = slope * past * rest;
  auto inner = [](float d) { return fmaf(fmaf(slope + 2.0f, d, -slope - 3.0f), d * d, 1.0f); };
  return {outer * rest, inner(past), inner(rest), outer * past};
}

// Whole positions are the pixels' centres. `cell(column, row)` counts from the first of the 4×4.
// A `Floored` sum stays near or above the bilinear one, as in warping.py.
template <bool Floored, typename Cells>
DEVICE float4 cubic_sum(float2 from, const Cells& cell) {
  float4 across = cubic_weights(from.x - floorf(from.x)), down = cubic_weights(from.y - floorf(from.y)), sum = {};
#pragma unroll
  for (int row = 0; row < 4; ++row) {
    float4 line = cell(0, row) * across.x;
#pragma unroll
    for (int column = 1; column < 4; ++column) line = multiply_add(cell(column, row), channel(across, column), line);
    sum = multiply_add(line, channel(down, row), sum);
  }
  if constexpr (Floored) {
    const float right = from.x - floorf(from.x);
    auto line = [&](int row) { return multiply_add(cell(2, row) - cell(1, row), right, cell(1, row)); };
    const float4 linear = multiply_add(line(2) - line(1), from.y - floorf(from.y), line(1));
    auto floored = [](float cubic, float linear) { return fmaxf(cubic, linear - fmaf(fabsf(linear), 0.15f, 0.002f)); };
    sum = {floored(sum.x, linear.x), floored(sum.y, linear.y), floored(sum.z, linear.z), floored(sum.w, linear.w)};
  }
  return sum;
}

// Pixels that lie at `left` and `top` in a picture of that size, and are all that is read of it.
template <typename Pixels>
struct PlacedSource {
  Pixels pixels;
  int left, top, width, height;
};

template <typename Source>
DEVICE float4 sample_or_empty(const Source& source, int x, int y, bool empty_outside) {
  const float4 pixel = sample_weighted(source.pixels, x - source.left, y - source.top);
  return empty_outside && (unsigned(x) >= unsigned(source.width) || unsigned(y) >= unsigned(source.height)) ? float4{} : pixel;
}

// Weighted by alpha. Not inlined, since it serves only what a block has not loaded.
template <bool Floored, typename Source>
__device__ __noinline__ float4 bicubic(const Source source, float2 from, bool empty_outside) {
  const int left = int(floorf(from.x)) - 1, top = int(floorf(from.y)) - 1;
  return cubic_sum<Floored>(from, [&](int column, int row) { return sample_or_empty(source, left + column, top + row, empty_outside); });
}

// Stores `pixel_at(x, y, bicubic)` for each of the thread's pixels, where `bicubic` reads the source
// at a position. The block first loads what lies between its corners' origins, and `Slack` around it.
// All positions count in the whole pictures, also in a tile.
template <int Slack, bool Floored = false, typename Arguments, typename Origin, typename PixelAt>
DEVICE void for_warped_pixels(const Arguments& arguments, const Origin& origin, bool empty_outside, PixelAt pixel_at) {
  using Source = decltype(arguments.source);
  constexpr int side = Arguments::block_width, capacity = 57 * 50;
  static_assert(side == 32 && side == Arguments::block_height * Arguments::run_height);
  __shared__ Cell<Source::channels> cells[capacity];
  const auto& target = arguments.target;
  const PlacedSource<Source> source = {arguments.source, arguments.left, arguments.top, arguments.width, arguments.height};
  const int2 corner = {int(blockIdx.x) * side, block_row(arguments) * side};
  const float2 own = origin(arguments.target_left + min(corner.x + int(threadIdx.x % 2) * (side - 1), target.width - 1),
                            arguments.target_top + min(corner.y + int(threadIdx.x / 2 % 2) * (side - 1), target.height - 1));
  float xs[4], ys[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) xs[i] = __shfl_sync(~0u, own.x, i), ys[i] = __shfl_sync(~0u, own.y, i);
  auto first = [](const float (&at)[4]) { return int(floorf(fminf(fminf(at[0], at[1]), fminf(at[2], at[3])))) - 1 - Slack; };
  auto end = [](const float (&at)[4]) { return int(floorf(fmaxf(fmaxf(at[0], at[1]), fmaxf(at[2], at[3])))) + 3 + Slack; };
  const int left = first(xs), top = first(ys), width = clamp(end(xs) - left, 4, 64);
  // Neighbouring threads should read neighbouring banks, whichever way their row runs in the source.
  const float dx = xs[1] - xs[0], dy = ys[1] - ys[0];
  const int shear = fabsf(dy) < 0.6f * fabsf(dx) ? 0 : dx * dy < 0.0f ? 7 : 1, pitch = width + (shear - width & 7);
  const int height = clamp(end(ys) - top, 4, (capacity - 1) * fast_reciprocal(pitch));

  // A thread keeps its column, so most of an address is worked out once.
  const int thread = threadIdx.y * side + threadIdx.x, rows = (Arguments::threads + 0.5f) * fast_reciprocal(width);
  const int own_row = (thread + 0.5f) * fast_reciprocal(width), column = thread - own_row * width;
  const bool is_empty = empty_outside && (left > source.width || top > source.height || end(xs) < 0 || end(ys) < 0);
  // Several are asked for at once, so that they arrive together.
  constexpr int at_once = QUICK_BUILD ? 1 : 7;
  for (int row = own_row; !is_empty && own_row < rows && row < height; row += at_once * rows) {
    float4 pixels[at_once];
#pragma unroll
    for (int i = 0; i < at_once; ++i) pixels[i] = sample_or_empty(source, left + column, top + min(row + i * rows, height - 1), empty_outside);
#pragma unroll
    for (int i = 0; i < at_once; ++i)
      if (row + i * rows < height) cells[(row + i * rows) * pitch + column].set(pixels[i]);
  }
  __syncthreads();

  auto read = [&](float2 from) {
    const int x = int(floorf(from.x)) - 1 - left, y = int(floorf(from.y)) - 1 - top;
    if (unsigned(x) > unsigned(width - 4) || unsigned(y) > unsigned(height - 4)) return bicubic<Floored>(source, from, empty_outside);
    return cubic_sum<Floored>(from, [&](int column, int row) { return cells[(y + row) * pitch + x + column].get(); });
  };
  const auto [x, first_row] = thread_position(arguments);
#pragma unroll 1
  for (int y = first_row; y < first_row + Arguments::run_height && inside(target, x, y); ++y)
    store_weighted(target, x, y, is_empty ? float4{} : pixel_at(arguments.target_left + x, arguments.target_top + y, read));
}
