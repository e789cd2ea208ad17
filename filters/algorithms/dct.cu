// As in dct.py. A thread holds a whole patch in its registers.
#include "algorithms/histogram.cuh"

// Half the cosines of 1 to 7 sixteenths of π.
constexpr float c1 = 0.4903926402f, c2 = 0.4619397663f, c3 = 0.4157348062f, c4 = 0.3535533906f;
constexpr float c5 = 0.2777851165f, c6 = 0.1913417162f, c7 = 0.0975451610f;

// The odd frequencies' matrix, which is its own transpose.
DEVICE float4 odd_part(float a, float b, float c, float d) {
  auto row = [&](float p, float q, float r, float s) { return fmaf(a, p, fmaf(b, q, fmaf(c, r, d * s))); };
  return {row(c1, c3, c5, c7), row(c3, -c7, -c1, -c5), row(c5, -c1, c7, c3), row(c7, -c5, c3, -c1)};
}

template <int Stride>
DEVICE void analyse(float* values) {
  auto at = [&](int i) -> float& { return values[i * Stride]; };
  const float4 odd = odd_part(at(0) - at(7), at(1) - at(6), at(2) - at(5), at(3) - at(4));
  const float a = at(0) + at(7), b = at(1) + at(6), c = at(2) + at(5), d = at(3) + at(4);
  at(0) = ((a + d) + (b + c)) * c4, at(4) = ((a + d) - (b + c)) * c4;
  at(2) = fmaf(a - d, c2, (b - c) * c6), at(6) = fmaf(a - d, c6, (b - c) * -c2);
  at(1) = odd.x, at(3) = odd.y, at(5) = odd.z, at(7) = odd.w;
}

template <int Stride>
DEVICE void synthesise(float* values) {
  auto at = [&](int i) -> float& { return values[i * Stride]; };
  const float4 odd = odd_part(at(1), at(3), at(5), at(7));
  const float outer = (at(0) + at(4)) * c4, inner = (at(0) - at(4)) * c4;
  const float wide = fmaf(at(2), c2, at(6) * c6), narrow = fmaf(at(2), c6, at(6) * -c2);
  const float a = outer + wide, b = inner + narrow, c = inner - narrow, d = outer - wide;
  at(0) = a + odd.x, at(7) = a - odd.x, at(1) = b + odd.y, at(6) = b - odd.y;
  at(2) = c + odd.z, at(5) = c - odd.z, at(3) = d + odd.w, at(4) = d - odd.w;
}

DEVICE void analyse_patch(float (&patch)[64]) {
  unrolled<0, 8>([&](auto row) { analyse<1>(patch + 8 * row); });
  unrolled<0, 8>([&](auto column) { analyse<8>(patch + column); });
}

KERNEL shrink_patches(const Arguments arguments) {
  constexpr int patches = Arguments::block_width, side = 2 * patches + 6, own = side - 12;
  constexpr int colours = Arguments::colours, threads = Arguments::threads;
  __shared__ float2 noisy[colours][side][side / 2], pilot[Arguments::is_second ? colours : 1][side][side / 2];
  __shared__ float2 sums[side][side / 2];
  __shared__ float weights[colours][patches][patches];
  auto flat = [](auto& tile) { return reinterpret_cast<float*>(tile); };
  const int thread = threadIdx.y * patches + threadIdx.x;
  const int left = blockIdx.x * own - !Arguments::is_second, top = block_row(arguments) * own - !Arguments::is_second;

  for (int i = thread; i < side * side; i += threads) {
    float4 pixel = sample(arguments.source, left - 6 + i % side, top - 6 + i / side), guide = {};
    if constexpr (Arguments::is_second) guide = sample(arguments.pilot, left - 6 + i % side, top - 6 + i / side);
#pragma unroll
    for (int c = 0; c < colours; ++c) {
      flat(noisy[c])[i] = channel(pixel, c);
      if constexpr (Arguments::is_second) flat(pilot[c])[i] = channel(guide, c);
    }
  }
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
    const float scale = 1.0f / (*arguments.sigma * __ldg(arguments.scales + c) * (Arguments::is_second ? 0.85f : 2.85f));
    float patch[64], guide[64], kept = 1.0f;
    for (int i = thread; i < side * side; i += threads) flat(sums)[i] = 0.0f;
    spectrum(noisy[c], patch);
    if constexpr (Arguments::is_second) spectrum(pilot[c], guide);
    unrolled<1, 64>([&](auto i) {
      float ratio = (Arguments::is_second ? guide[i] : patch[i]) * scale;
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

constexpr float bins_a_stop = 12.0f, faintest = -18.0f;

KERNEL count_noise(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (x >= arguments.across || y >= arguments.down) return;
  float patch[64], energy = 0.0f;
#pragma unroll
  for (int i = 0; i < 64; ++i) patch[i] = sample(arguments.source, x * arguments.stride + i % 8, y * arguments.stride + i / 8).x;
  analyse_patch(patch);
#pragma unroll
  for (int i = 0; i < 64; ++i)
    if (i / 8 + i % 8 >= 3 && i / 8 + i % 8 <= 8) energy = fmaf(patch[i], patch[i], energy);
  const float stops = 0.5f * fast_log2(energy * (1.0f / 37) + 1e-30f);
  atomicAdd(arguments.counts + int(fminf(fmaxf((stops - faintest) * bins_a_stop, 0.0f), 255.0f)), 1u);
}

// One block, with a thread for each bin.
KERNEL estimate_noise(const Arguments arguments) {
  const unsigned count = threadIdx.x ? arguments.counts[threadIdx.x] : 0;
  const auto sums = block_sums(count);
  const float rank = 0.08f * sums.total;
  if (arguments.counts[0] >= sums.total) {
    if (threadIdx.x == 0) *arguments.sigma = 1e-6f;
  } else if (sums.before < rank && rank <= sums.before + count) {
    const float place = threadIdx.x + (rank - sums.before) / count;
    *arguments.sigma = fminf(exp2f(place / bins_a_stop + faintest) / 0.832f, 0.15f);
  }
}
