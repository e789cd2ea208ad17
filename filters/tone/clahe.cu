#include "algorithms/histogram.cuh"

// Turns a tile's counts into the level that each level becomes. What exceeds the limit is shared
// out evenly, and its remainder one by one at equal distances, as OpenCV does.
KERNEL tabulate_tile(const Arguments arguments) {
  constexpr int levels = Arguments::levels;
  unsigned* counts = arguments.counts + blockIdx.x * levels;
  auto kept = [&](int, unsigned count) { return min(int(count), arguments.limit); };
  const auto sums = sums_over_bins<levels>(counts, kept);
  const int excess = arguments.area - sums.total, remainder = excess % levels;
  const int distance = levels / max(remainder, 1);
  const float scale = float(levels - 1) / arguments.area;
  int sum = sums.before;
  // `given` is bin / distance + 1, without dividing for each.
  int given = (int(threadIdx.x) * (levels / 256) + distance - 1) / distance;
  for_own_bins<levels>(counts, [&](int bin, unsigned& count) {
    sum += kept(bin, count), given += bin == given * distance;
    count = rintf((sum + excess / levels * (bin + 1) + min(given, remainder)) * scale);
  }, arguments.tables + blockIdx.x * levels);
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
