#include "algorithms/histogram.cuh"

// Turns a tile's counts into the level that each level becomes. What exceeds the limit is shared
// out evenly, and its remainder one by one at equal distances, as OpenCV does.
KERNEL tabulate_tile(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  OwnBins<levels> bins(arguments.counts, arguments.limit);
  const auto sums = bins.sums(arguments.parts, &PartTotal::count);
  const int excess = arguments.area - sums.total, remainder = excess % levels;
  const int distance = levels / max(remainder, 1);
  const float scale = float(levels - 1) / arguments.area;
  // `given` is bin / distance + 1, without dividing for each.
  int sum = sums.before, given = (bins.bin + distance - 1) / distance;
#pragma unroll
  for (int i = 0, bin = bins.bin; i < bins.length; ++i, ++bin) {
    sum += bins.counts[i], given += bin == given * distance;
    bins.counts[i] = rintf((sum + excess / levels * (bin + 1) + min(given, remainder)) * scale);
  }
  if (bins.length == 1) arguments.tables[bins.place] = bins.counts[0];
#pragma unroll
  for (int i = 0; i + 3 < bins.length; i += 4)
    write_vector<uint4>(arguments.tables + bins.place + i, {bins.counts[i], bins.counts[i + 1], bins.counts[i + 2], bins.counts[i + 3]});
}

template <typename Members>
struct Clahe : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    constexpr int white = Members::levels - 1;
    const float luma = site.luma(colour = finite_colour(colour));
    const float x = site.x * this->per_column - 0.5f, y = site.y * this->per_row - 0.5f;
    const float left = floorf(x), top = floorf(y);
    auto from_tile = [&](int column, int row) {
      const int tile = clamp(row, 0, this->tiles - 1) * this->tiles + clamp(column, 0, this->tiles - 1);
      return float(__ldg(this->tables + tile * Members::levels + to_level<white>(luma)));
    };
    auto from_row = [&](int row) { return mix(from_tile(left, row), from_tile(left + 1, row), x - left); };
    return colour - (Members::overshoots ? __saturatef(luma) : luma) + rintf(mix(from_row(top), from_row(top + 1), y - top)) * (1.0f / white);
  }
};
