#include "algorithms/histogram.cuh"

// In each part, the lowest level with the largest variance between the two classes.
KERNEL choose_level(const Arguments arguments) {
  __shared__ double variances[Arguments::threads];
  __shared__ int candidates[Arguments::threads];
  const OwnBins<Arguments::levels> bins(arguments.counts);
  // Whole numbers are exact, and quicker than doubles on most cards.
  const auto counts = bins.sums(arguments.parts, &PartTotal::count);
  const auto moments = bins.sums(arguments.parts, &PartTotal::moment);

  double dark = counts.before, moment = moments.before, best = 0;
  int level = 0;
#pragma unroll
  for (int i = 0; i < bins.length; ++i) {
    dark += bins.counts[i], moment += double(bins.counts[i]) * (bins.bin + i);
    const double light = counts.total - dark;
    if (bins.counts[i] == 0 || light == 0) continue;
    const double gap = moment / dark - (moments.total - moment) / light;
    if (dark * light * gap * gap > best) best = dark * light * gap * gap, level = bins.bin + i;
  }
  variances[threadIdx.x] = best, candidates[threadIdx.x] = level;
  for (int apart = 1; apart < Arguments::threads; apart *= 2) {
    __syncthreads();
    if (const int other = threadIdx.x + apart; threadIdx.x % (2 * apart) == 0 && variances[other] > best)
      variances[threadIdx.x] = best = variances[other], candidates[threadIdx.x] = level = candidates[other];
  }
  if (threadIdx.x == 0) arguments.variances[blockIdx.x] = best, arguments.level[blockIdx.x] = level;
}

// Puts the best part's level first.
KERNEL choose_part(const Arguments arguments) {
  int best = 0;
  for (int part = 1; part < arguments.count; ++part) best = arguments.variances[part] > arguments.variances[best] ? part : best;
  arguments.level[0] = arguments.level[best];
}

template <typename Members>
struct Otsu : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return grey(to_level<Members::levels - 1>(site.luma(finite_colour(colour))) > __ldg(this->level));
  }
};
