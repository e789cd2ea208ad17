#include "algorithms/histogram.cuh"

// The lowest level with the largest variance between the two classes.
KERNEL choose_level(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  __shared__ double variances[Arguments::threads];
  __shared__ int candidates[Arguments::threads];
  auto count_of = [&](int bin) { return double(arguments.counts[bin]); };
  const auto counts = sums_over_bins<levels>(count_of);
  const auto moments = sums_over_bins<levels>([&](int bin) { return count_of(bin) * bin; });

  double dark = counts.before, moment = moments.before, best = 0;
  int level = 0;
  for_own_bins<levels>([&](int bin) {
    dark += count_of(bin), moment += count_of(bin) * bin;
    const double light = counts.total - dark;
    if (dark == 0 || light == 0) return;
    const double gap = moment / dark - (moments.total - moment) / light;
    if (dark * light * gap * gap > best) best = dark * light * gap * gap, level = bin;
  });
  variances[threadIdx.x] = best, candidates[threadIdx.x] = level;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int thread = 1; thread < Arguments::threads; ++thread)
    if (variances[thread] > best) best = variances[thread], level = candidates[thread];
  *arguments.level = level;
}

template <typename Members>
struct Otsu : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    return grey(to_level<Members::levels - 1>(site.luma(finite_colour(colour))) > __ldg(this->level));
  }
};
