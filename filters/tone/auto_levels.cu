#include "algorithms/histogram.cuh"
#include "algorithms/ranks.cuh"

template <typename Members>
struct ValueBinner : Members {
  template <typename Count>
  DEVICE void operator()(float4 pixel, Count count) const {
    if (pixel.w <= 0.0f) return;
#pragma unroll
    for (int c = 0; c < Members::colours; ++c) {
      const unsigned bits = ordered_bits(channel(pixel, c));
      if constexpr (Members::low_half) {
        if (bits >> 16 == this->ends[0]) count(bits & 65535);
        if (bits >> 16 == this->ends[2]) count(65536 + (bits & 65535));
      } else {
        count(Members::is_float ? bits >> 16 : to_level<Members::levels - 1>(channel(pixel, c)));
      }
    }
  }
};

// One block for each end.
KERNEL find_percentiles(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  const unsigned* counts = arguments.counts + Arguments::low_half * blockIdx.x * levels;
  unsigned* end = arguments.ends + 2 * blockIdx.x;
  const unsigned found = Arguments::low_half ? end[0] : 0, left = Arguments::low_half ? end[1] : 0;
  const auto sums = sums_over_bins<levels>([&](int bin) { return counts[bin]; });
  const unsigned skipped = (unsigned long long)sums.total * arguments.millionths / 1000000;
  const unsigned rank = Arguments::low_half ? left : blockIdx.x ? sums.total - 1 - skipped : skipped;
  if (sums.total == 0 && threadIdx.x == 0) end[0] = end[1] = 0;
  unsigned before = sums.before;
  for_own_bins<levels>([&](int bin) {
    if (rank - before < counts[bin]) end[0] = found << 16 | bin, end[1] = rank - before;
    before += counts[bin];
  });
}

template <typename Members>
struct AutoLevels : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    auto value_of = [](unsigned key) {
      return Members::is_float ? from_ordered_bits(key) : key * (1.0f / (Members::levels - 1));
    };
    const float low = value_of(__ldg(this->ends)), high = value_of(__ldg(this->ends + 2));
    if (!(high > low)) return finite_colour(colour);
    return each((finite_colour(colour) - low) * (1.0f / (high - low)),
                [](float value) { return __saturatef(value); });
  }
};
