#include "algorithms/histogram.cuh"

// Turns the counts into the level that each level becomes.
KERNEL tabulate_equalized(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  __shared__ unsigned darkest;
  unsigned* counts = arguments.counts;
  if (threadIdx.x == 0) darkest = 0;
  const auto sums = sums_over_bins<levels>([&](int bin) { return counts[bin]; });
  unsigned sum = sums.before;
  for_own_bins<levels>([&](int bin) {
    if (sum == 0 && counts[bin]) darkest = counts[bin];
    counts[bin] = sum += counts[bin];
  });
  __syncthreads();
  const double scale = (levels - 1.0) / max(sums.total - darkest, 1u);
  for_own_bins<levels>([&](int bin) {
    counts[bin] = darkest == sums.total ? bin : rint((max(counts[bin], darkest) - darkest) * scale);
  });
}

template <typename Members>
struct Equalize : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    constexpr int white = Members::levels - 1;
    const float luma = site.luma(colour = finite_colour(colour));
    return colour - (Members::overshoots ? __saturatef(luma) : luma) + __ldg(this->table + to_level<white>(luma)) * (1.0f / white);
  }
};
