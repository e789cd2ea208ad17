#include "algorithms/histogram.cuh"

// Turns the counts into the level that each level becomes.
KERNEL tabulate_equalized(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  __shared__ unsigned darkest;
  if (threadIdx.x == 0) darkest = 0;
  unsigned first = 0;
  const auto sums = sums_over_bins<levels>(arguments.counts, [&](int, unsigned count) { return first = first ? first : count, count; });
  if (sums.before == 0 && first) darkest = first;
  __syncthreads();
  const unsigned least = darkest;
  const double scale = (levels - 1.0) / max(sums.total - least, 1u);
  unsigned sum = sums.before;
  for_own_bins<levels>(arguments.counts, [&](int bin, unsigned& count) {
    sum += count;
    count = least == sums.total ? bin : rint((max(sum, least) - least) * scale);
  }, arguments.table);
}

template <typename Members>
struct Equalize : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    constexpr int white = Members::levels - 1;
    const float luma = site.luma(colour = finite_colour(colour));
    return colour - (Members::overshoots ? __saturatef(luma) : luma) + __ldg(this->table + to_level<white>(luma)) * (1.0f / white);
  }
};
