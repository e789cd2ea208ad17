// As in noise.py.
#include "algorithms/dct.cuh"
#include "algorithms/histogram.cuh"

constexpr float bins_a_stop = 12.0f, faintest = -18.0f, white_ratio = 0.6f, coarse_ratio = 0.4f;
constexpr float brightness_share = 0.8f;
constexpr int scales = 3;

// Into a histogram for each channel.
KERNEL count_noise(const Arguments arguments) {
  const auto [x, line] = thread_position(arguments);
  const int y = line % arguments.down, c = line / arguments.down;
  if (x >= arguments.across || c >= Arguments::colours) return;
  float patch[64], energy = 0.0f, count = 0.0f;
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    const float4 pixel = sample(arguments.source, x * arguments.stride + i % 8, y * arguments.stride + i / 8);
    patch[i] = c == 0 ? pixel.x : c == 1 ? pixel.y : pixel.z;
  }
  analyse_patch(patch);
#pragma unroll
  for (int i = 0; i < 64; ++i)
    if (i / 8 + i % 8 >= Arguments::lowest && i / 8 + i % 8 <= Arguments::highest)
      energy = fmaf(patch[i], patch[i], energy), count += 1.0f;
  const float stops = 0.5f * fast_log2(energy / count + 1e-30f);
  const int bin = int(fminf(fmaxf((stops - faintest) * bins_a_stop, 0.0f), 255.0f));
  atomicAdd(arguments.counts + (arguments.row * Arguments::colours + c) * 256 + bin, 1u);
}

// A block for each histogram, with a thread for each bin.
KERNEL find_noise_levels(const Arguments arguments) {
  const unsigned* counts = arguments.counts + blockIdx.x * 256;
  const unsigned count = threadIdx.x ? counts[threadIdx.x] : 0;
  const auto sums = block_sums(count);
  const float rank = 0.08f * sums.total;
  if (counts[0] >= sums.total) {
    if (threadIdx.x == 0) arguments.levels[blockIdx.x] = 1e-6f;
  } else if (sums.before < rank && rank <= sums.before + count) {
    const float place = threadIdx.x + (rank - sums.before) / count;
    arguments.levels[blockIdx.x] = fminf(exp2f(place / bins_a_stop + faintest) / 0.832f, 0.15f);
  }
}

// One thread, in place.
KERNEL limit_noise(const Arguments arguments) {
  constexpr int colours = Arguments::colours;
  const float *highest = arguments.levels + scales * colours, white = arguments.levels[0];
  float weakest = highest[0], strongest = highest[0];
  for (int c = 1; c < colours; ++c) weakest = fminf(weakest, highest[c]), strongest = fmaxf(strongest, highest[c]);
  const float coarseness = __saturatef((white_ratio - weakest / strongest) / (white_ratio - coarse_ratio));
#pragma unroll
  for (int scale = 0; scale < scales; ++scale) {
    float* sigmas = arguments.levels + scale * colours;
    const float brightness = sigmas[0] * (1 << scale);
#pragma unroll
    for (int c = 0; c < colours; ++c) {
      const float most = fmaf(coarseness, arguments.most[scale * 3 + c] - 1.0f, 1.0f);
      sigmas[c] = fminf(fmaxf(sigmas[c] * (1 << scale), white), white * most);
    }
    if constexpr (colours == 3)
      sigmas[0] = fmaxf(sigmas[0], fminf(brightness, brightness_share * fminf(sigmas[1], sigmas[2])));
  }
}
