// As in dct.py. A thread holds a whole patch in its registers.
#include "algorithms/dct.cuh"

KERNEL shrink_patches(const Arguments arguments) {
  constexpr int patches = Arguments::block_width, side = 2 * patches + 6, own = side - 12;
  constexpr int colours = Arguments::colours, threads = Arguments::threads;
  __shared__ float2 noisy[colours][side][side / 2], pilot[Arguments::is_second ? colours : 1][side][side / 2];
  __shared__ float2 sums[side][side / 2];
  __shared__ float weights[colours][patches][patches];
  auto flat = [](auto& tile) { return reinterpret_cast<float*>(tile); };
  const int thread = threadIdx.y * patches + threadIdx.x;
  const int left = blockIdx.x * own - !Arguments::is_second, top = block_row(arguments) * own - !Arguments::is_second;

  constexpr float strictness = Arguments::is_second ? 0.85f : 2.85f;
  __shared__ float scales[colours][2];
  if (thread < 2 * colours) scales[thread / 2][thread % 2] = 1.0f / (arguments.sigmas(thread / 2, thread % 2) * strictness);
  for (int i = thread; i < side * side; i += threads) {
    float4 pixel = sample(arguments.source, arguments.left + left - 6 + i % side, arguments.top + top - 6 + i / side), guide = {};
    if constexpr (Arguments::is_second) guide = sample(arguments.pilot, left - 6 + i % side, top - 6 + i / side);
#pragma unroll
    for (int c = 0; c < colours; ++c) {
      flat(noisy[c])[i] = channel(pixel, c);
      if constexpr (Arguments::is_second) flat(pilot[c])[i] = channel(guide, c);
    }
  }
  const float per_share = 1.0f / arguments.sigmas.share_at(arguments.left + left - 2 + 2 * threadIdx.x, arguments.top + top - 2 + 2 * threadIdx.y);
  __syncthreads();

#pragma unroll 1
  for (int c = 0; c < colours; ++c) {
    auto spectrum = [&](const auto& tile, float (&patch)[64]) {
      unrolled<0, 32>([&](auto i) {
        const float2 pair = tile[2 * threadIdx.y + i / 4][threadIdx.x + i % 4];
        patch[2 * i] = pair.x, patch[2 * i + 1] = pair.y;
      });
      analyse_patch(patch);
    };
    float patch[64], guide[64], kept = 1.0f;
    for (int i = thread; i < side * side; i += threads) flat(sums)[i] = 0.0f;
    spectrum(noisy[c], patch);
    if constexpr (Arguments::is_second) spectrum(pilot[c], guide);
    unrolled<1, 64>([&](auto i) {
      const bool is_low = i / 8 * (i / 8) + i % 8 * (i % 8) < 16;
      float ratio = (Arguments::is_second ? guide[i] : patch[i]) * (scales[c][is_low] * per_share);
      if constexpr (!Arguments::is_second) ratio *= ratio, ratio *= ratio;
      const float gain = 1.0f - fast_reciprocal(fmaf(ratio, ratio, 1.0f));
      patch[i] *= gain;
      kept = fmaf(gain, gain, kept);
    });
    unrolled<0, 8>([&](auto column) { synthesise<8>(patch + column); });
    unrolled<0, 8>([&](auto row) { synthesise<1>(patch + 8 * row); });
    const float weight = weights[c][threadIdx.y][threadIdx.x] = fast_reciprocal(kept);

    // Patches take turns two rows at a time, so the sums have a fixed order. Along a row they meet
    // within a warp.
    unrolled<0, 8>([&](auto row) {
      if (row % 2 == 0) __syncthreads();
      unrolled<0, 4>([&](auto pair) {
        float2& sum = sums[2 * threadIdx.y + row][threadIdx.x + pair];
        sum = {fmaf(patch[8 * row + 2 * pair], weight, sum.x), fmaf(patch[8 * row + 2 * pair + 1], weight, sum.y)};
        __syncwarp();
      });
    });
    __syncthreads();
    for (int i = thread; i < side * side; i += threads) flat(noisy[c])[i] = flat(sums)[i];
  }
  __syncthreads();

  for (int i = thread; i < own * own; i += threads) {
    const int x = i % own, y = i / own;
    float4 pixel = {};
#pragma unroll
    for (int c = 0; c < colours; ++c) {
      float total = 0.0f;
#pragma unroll
      for (int j = 0; j < 16; ++j) total += weights[c][y / 2 + j / 4][x / 2 + j % 4];
      channel(pixel, c) = __fdividef(flat(noisy[c])[(y + 6) * side + x + 6], total);
    }
    if (min(left + x, top + y) >= 0 && inside(arguments.target, left + x, top + y)) arguments.target.store(left + x, top + y, pixel);
  }
}
