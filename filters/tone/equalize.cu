#include "algorithms/histogram.cuh"

// Turns the counts into the level that each level becomes.
KERNEL tabulate_equalized(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  const OwnBins<levels> bins(arguments.counts);
  auto [sum, total] = bins.sums(arguments.parts, &PartTotal::count);
  unsigned least = bins.parts == 1 ? bins.first_count(sum) : 0;
#pragma unroll
  for (int part = 0; bins.parts > 1 && part < bins.parts; ++part) least = least ? least : arguments.parts[part].first;
  const double scale = (levels - 1.0) / max(total - least, 1u);
#pragma unroll
  for (int i = 0; i < bins.length; ++i) {
    sum += bins.counts[i];
    arguments.table[bins.bin + i] = least == total ? bins.bin + i : rint((max(sum, least) - least) * scale);
  }
}

template <typename Members>
struct Equalize : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    constexpr int white = Members::levels - 1;
    const float luma = site.luma(colour = finite_colour(colour));
    return colour - (Members::overshoots ? __saturatef(luma) : luma) + __ldg(this->table + to_level<white>(luma)) * (1.0f / white);
  }
};
