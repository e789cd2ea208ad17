#pragma once
#include "algorithms/bytes.cuh"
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
DEVICE bool is_outside(const Source& source, int x, int y) { return unsigned(x) >= unsigned(source.width) || unsigned(y) >= unsigned(source.height); }

// What a block loads of the source into shared memory. `read` takes a position whose 4×4 start at
// `x` and `y` in the patch, and `read_source` gives the same bits without the patch.
template <typename Source, bool Floored, int Threads>
struct FloatPatch {
  static constexpr int capacity = 57 * 50 + (Source::channels == 1) * 8 * 50;
  struct Shared { Cell<Source::channels> cells[capacity]; };
  int left, top, width, height, pitch;

  static DEVICE float4 pixel_at(const PlacedSource<Source>& source, int x, int y, bool empty_outside) {
    const float4 pixel = sample_weighted(source.pixels, x - source.left, y - source.top);
    return empty_outside && is_outside(source, x, y) ? float4{} : pixel;
  }

  // `along` is the way in which a row of the result runs in the source.
  DEVICE FloatPatch(const PlacedSource<Source>&, int2 first, int2 end, float2 along) : left(first.x), top(first.y), width(clamp(end.x - left, 4, 63)) {
    // Neighbouring threads should read neighbouring banks.
    const int shear = fabsf(along.y) < 0.6f * fabsf(along.x) ? 0 : along.x * along.y < 0.0f ? -1 : 1;
    pitch = Source::channels == 1 ? 64 + shear : width + (shear - width & 7);
    height = clamp(end.y - top, 4, (capacity - 1) * fast_reciprocal(pitch));
  }

  DEVICE void load(Shared& shared, const PlacedSource<Source>& source, int thread, bool empty_outside) const {
    // A thread keeps its column, so most of an address is worked out once.
    const int rows = (Threads + 0.5f) * fast_reciprocal(width), own_row = (thread + 0.5f) * fast_reciprocal(width);
    const int column = thread - own_row * width;
    // Several are asked for at once, so that they arrive together.
    constexpr int at_once = QUICK_BUILD ? 1 : 7;
    for (int row = own_row; own_row < rows && row < height; row += at_once * rows) {
      float4 pixels[at_once];
#pragma unroll
      for (int i = 0; i < at_once; ++i) pixels[i] = pixel_at(source, left + column, top + min(row + i * rows, height - 1), empty_outside);
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        if (row + i * rows < height) shared.cells[(row + i * rows) * pitch + column].set(pixels[i]);
    }
  }

  DEVICE float4 read(const Shared& shared, float2 from, int x, int y) const {
    return cubic_sum<Floored>(from, [&](int column, int row) { return shared.cells[(y + row) * pitch + x + column].get(); });
  }

  static __device__ __noinline__ float4 read_source(const PlacedSource<Source> source, float2 from, bool empty_outside) {
    const int left = int(floorf(from.x)) - 1, top = int(floorf(from.y)) - 1;
    return cubic_sum<Floored>(from, [&](int column, int row) { return pixel_at(source, left + column, top + row, empty_outside); });
  }
};

// Shared memory's speed limits a FloatPatch. Here a word holds one channel of four neighbours.
template <typename Source, int Threads>
struct BytePatch {
  static constexpr int channels = Source::channels, groups = 16, pitch = 19, rows = 56;
  struct alignas(channels == 1 ? 4 : 16) Group { unsigned words[channels == 1 ? 1 : 4]; };
  struct Shared { Group cells[rows][pitch]; };
  int left, top, width, height;

  static DEVICE Group group_of(const unsigned (&pixels)[4]) {
    Group group = {};
#pragma unroll
    for (int c = 0; c < channels; ++c) {
      auto pair = [&](int i) { return __byte_perm(pixels[i], pixels[i + 1], c < 2 ? 0x5140 : 0x7362); };
      group.words[c] = __byte_perm(pair(0), pair(2), c % 2 ? 0x7632 : 0x5410);
    }
    return group;
  }

  template <typename Rows>
  static DEVICE float4 sum_of(float2 from, const Rows& group_in) {
    float4 across = cubic_weights(from.x - floorf(from.x)), down = cubic_weights(from.y - floorf(from.y)), sum = {};
    // Negated, since 16 bits hold -32768 but not 32768. They sum to exactly that.
    auto whole = [](float weight) { return __float_as_uint(fmaf(weight, -32768.0f, 1.5f * integer_bias)); };
    const unsigned first = whole(across.x), second = whole(across.y), last = whole(across.w);
    const uint2 weights = {__byte_perm(first, second, 0x5410), __byte_perm(-32768 - first - second - last, last, 0x5410)};
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      const Group group = group_in(row);
#pragma unroll
      for (int c = 0; c < channels; ++c) channel(sum, c) = fmaf(weighted_four(weights, group.words[c]), -channel(down, row), channel(sum, c));
    }
    return completed<channels>(sum * (1.0f / (32768 * 255)));
  }

  DEVICE BytePatch(const PlacedSource<Source>& source, int2 first, int2 end, float2)
      : left(first.x - (first.x - source.left & 3)), top(first.y), width(clamp(end.x - left, 4, 4 * groups)), height(clamp(end.y - top, 4, rows)) {}

  DEVICE void load(Shared& shared, const PlacedSource<Source>& source, int thread, bool empty_outside) const {
    constexpr int step = Threads / groups, at_once = QUICK_BUILD ? 1 : 48 / step;
    const int x = left + thread % groups * 4;
    const bool has_edge = empty_outside && (is_outside(source, left, top) || is_outside(source, left + width + 3, top + height));
#pragma unroll 1
    for (int row = thread / groups; x < left + width && row < height; row += at_once * step) {
      unsigned runs[at_once][4];
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        source.pixels.load_words(x - source.left, clamp(top + min(row + i * step, height - 1) - source.top, 0, source.pixels.height - 1), runs[i]);
      if (has_edge) {
#pragma unroll
        for (int i = 0; i < 4 * at_once; ++i) runs[i / 4][i % 4] *= !is_outside(source, x + i % 4, top + row + i / 4 * step);
      }
#pragma unroll
      for (int i = 0; i < at_once; ++i)
        if (row + i * step < height) shared.cells[row + i * step][thread % groups] = group_of(runs[i]);
    }
  }

  DEVICE float4 read(const Shared& shared, float2 from, unsigned x, int y) const {
    return sum_of(from, [&](int row) {
      Group own = shared.cells[y + row][x / 4];
      const Group next = shared.cells[y + row][x / 4 + 1];
#pragma unroll
      for (int c = 0; c < channels; ++c) own.words[c] = __funnelshift_r(own.words[c], next.words[c], 8 * x);
      return own;
    });
  }

  static __device__ __noinline__ float4 read_source(const PlacedSource<Source> source, float2 from, bool empty_outside) {
    const int left = int(floorf(from.x)) - 1, top = int(floorf(from.y)) - 1;
    return sum_of(from, [&](int row) {
      unsigned pixels[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        pixels[i] = source.pixels.read(clamp(left + i - source.left, 0, source.pixels.width - 1), clamp(top + row - source.top, 0, source.pixels.height - 1));
        pixels[i] *= !(empty_outside && is_outside(source, left + i, top + row));
      }
      return group_of(pixels);
    });
  }
};

template <typename Source, bool Floored, int Threads, bool = holds<Source, uchar4> && !Floored>
struct Patch : FloatPatch<Source, Floored, Threads> { using FloatPatch<Source, Floored, Threads>::FloatPatch; };
template <typename Source, bool Floored, int Threads>
struct Patch<Source, Floored, Threads, true> : BytePatch<Source, Threads> { using BytePatch<Source, Threads>::BytePatch; };

// Stores `pixel_at(x, y, bicubic)` for each of the thread's pixels, where `bicubic` reads the source
// at a position, weighted by alpha. The block first loads what lies between its corners' origins,
// and `Slack` around it. All positions count in the whole pictures, also in a tile.
template <int Slack, bool Floored = false, typename Arguments, typename Origin, typename PixelAt>
DEVICE void for_warped_pixels(const Arguments& arguments, const Origin& origin, bool empty_outside, PixelAt pixel_at) {
  using Source = decltype(arguments.source);
  using Own = Patch<Source, Floored, Arguments::threads>;
  constexpr int side = Arguments::block_width;
  static_assert(side == 32 && side == Arguments::block_height * Arguments::run_height);
  __shared__ typename Own::Shared shared;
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
  const Own patch(source, {first(xs), first(ys)}, {end(xs), end(ys)}, {xs[1] - xs[0], ys[1] - ys[0]});
  const auto [x, first_row] = thread_position(arguments);
  const int end_row = x < target.width ? min(first_row + Arguments::run_height, target.height) : 0;
  if (empty_outside && (patch.left > source.width || patch.top > source.height || end(xs) < 0 || end(ys) < 0)) {
#pragma unroll 1
    for (int y = first_row; y < end_row; ++y) store_weighted(target, x, y, float4{});
    return;
  }
  patch.load(shared, source, threadIdx.y * side + threadIdx.x, empty_outside);
  __syncthreads();

  auto read = [&](float2 from) {
    const int x = int(floorf(from.x)) - 1 - patch.left, y = int(floorf(from.y)) - 1 - patch.top;
    const bool is_loaded = unsigned(x) <= unsigned(patch.width - 4) && unsigned(y) <= unsigned(patch.height - 4);
    return is_loaded ? patch.read(shared, from, x, y) : Own::read_source(source, from, empty_outside);
  };
#pragma unroll 1
  for (int y = first_row; y < end_row; ++y) store_weighted(target, x, y, pixel_at(arguments.target_left + x, arguments.target_top + y, read));
}
