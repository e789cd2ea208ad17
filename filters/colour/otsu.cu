#include "algorithms/histogram.cuh"

// The lowest level with the largest variance between the two classes.
KERNEL choose_level(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  __shared__ double variances[Arguments::threads];
  __shared__ int candidates[Arguments::threads];
  // Whole numbers are exact, and quicker than doubles on most cards.
  const auto counts = sums_over_bins<levels>(arguments.counts, [](int, unsigned count) { return count; });
  const auto moments = sums_over_bins<levels>(arguments.counts, [](int bin, unsigned count) { return (long long)count * bin; });

  double dark = counts.before, moment = moments.before, best = 0;
  int level = 0;
  for_own_bins<levels>(arguments.counts, [&](int bin, unsigned count) {
    dark += count, moment += double(count) * bin;
    const double light = counts.total - dark;
    if (count == 0 || light == 0) return;
    const double gap = moment / dark - (moments.total - moment) / light;
    if (dark * light * gap * gap > best) best = dark * light * gap * gap, level = bin;
  });
  variances[threadIdx.x] = best, candidates[threadIdx.x] = level;
  for (int apart = 1; apart < Arguments::threads; apart *= 2) {
    __syncthreads();
    if (const int other = threadIdx.x + apart; threadIdx.x % (2 * apart) == 0 && variances[other] > best)
      variances[threadIdx.x] = best = variances[other], candidates[threadIdx.x] = level = candidates[other];
  }
  if (threadIdx.x == 0) *arguments.level = level;
}

template <typename Members>
struct Otsu : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return grey(to_level<Members::levels - 1>(site.luma(finite_colour(colour))) > __ldg(this->level));
  }
};
