#include "framework/planes.cuh"

constexpr float least_blur = 1e-15f, least_restored_alpha = 1e-3f;

DEVICE float bounded(float value) { return fminf(fmaxf(value, 0.0f), 1e20f); }

DEVICE float ratio_of(float seen, float blurred) { return seen * fast_reciprocal(fmaxf(blurred, least_blur)); }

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

  // Gives the blur of the row that came `Radius` rows earlier.
  DEVICE float4 push(float4 row) {
    float line[4 + 2 * Radius];
#pragma unroll
    for (int i = 0; i < 4 + 2 * Radius; ++i) {
      const int lanes = (i - Radius + 8) / 4 - 2;
      const float value = channel(row, (i - Radius + 8) % 4);
      line[i] = lanes < 0 ? __shfl_up_sync(~0u, value, -lanes) : lanes > 0 ? __shfl_down_sync(~0u, value, lanes) : value;
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float across = line[i + Radius] * taps[0];
#pragma unroll
      for (int j = 1; j <= Radius; ++j) across = fmaf(line[i + Radius - j] + line[i + Radius + j], taps[j], across);
      channel(row, i) = fmaf(across, taps[Radius], sums[0][i]);
#pragma unroll
      for (int j = 1; j < 2 * Radius; ++j) sums[j - 1][i] = fmaf(across, taps[j < Radius ? Radius - j : j - Radius], sums[j][i]);
      sums[2 * Radius - 1][i] = across * taps[Radius];
    }
    return row;
  }
};

// A warp goes down a strip of one plane with both blurs of an iteration, so that each plane is
// read and written once. The planes' rows are padded to whole float4.
KERNEL iterate(const Arguments arguments) {
  constexpr int radius = Arguments::radius, margin = Arguments::margin;
  const int rows = arguments.rows, width = arguments.width, height = arguments.height, pitch = arguments.seen.width;
  const int left = blockIdx.x * (128 - 2 * margin) - margin, x = left + 4 * threadIdx.x;
  const int first_row = block_row(arguments) / arguments.bands * height, top = block_row(arguments) % arguments.bands * rows;
  const bool is_own = x >= left + margin && x < min(left + 128 - margin, width);
  const long long start = (long long)first_row * pitch + clamp(x, 0, pitch - 4);
  auto at = [&](const auto& plane, int y) { return reinterpret_cast<float4*>(plane.words + start + clamp(y, 0, height - 1) * pitch); };
  auto with_edges = [&](float4 row) {
    if (left >= 0 && left + 128 <= width) return row;
    const int last = min(width - 1 - left, 127);
    const float first_edge = __shfl_sync(~0u, row.x, margin / 4), last_edge = __shfl_sync(~0u, channel(row, last % 4), last / 4);
    auto of = [&](int i, float value) { return x < 0 ? first_edge : x + i >= width ? last_edge : value; };
    return float4{of(0, row.x), of(1, row.y), of(2, row.z), of(3, row.w)};
  };

  RunningBlur<radius> of_guess{arguments.taps}, of_ratio{arguments.taps};
  const int first = max(top - radius, 0);
  for (int y = first - radius; y < first + radius; ++y) of_guess.push(with_edges(__ldg(at(arguments.guess, y))));
  float4 ahead = __ldg(at(arguments.guess, first + radius)), seen = __ldg(at(arguments.seen, first)), ratio = {};
  for (int y = first; y < min(top + rows, height) + radius; ++y) {
    // Each read is a row early, so that nothing waits for it.
    const float4 next_ahead = __ldg(at(arguments.guess, y + radius + 1)), next_seen = __ldg(at(arguments.seen, y + 1));
    const float4 guess = __ldg(at(arguments.guess, y - radius)), blurred = of_guess.push(with_edges(ahead));
    // Beyond a border the ratio repeats its own edge, which differs from the ratio of repeated edges.
    if (y < height)
      ratio = with_edges({ratio_of(seen.x, blurred.x), ratio_of(seen.y, blurred.y), ratio_of(seen.z, blurred.z), ratio_of(seen.w, blurred.w)});
    if (y == 0)
#pragma unroll 1
      for (int i = 0; i < radius; ++i) of_ratio.push(ratio);
    const float4 better = guess * of_ratio.push(ratio);
    if (is_own && y - radius >= top) *at(arguments.better, y - radius) = better;
    ahead = next_ahead, seen = next_seen;
  }
}
