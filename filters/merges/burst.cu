#include "merges/warping.cuh"

KERNEL add_frame(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.sums, x, y)) return;
  const float4 cell = between_cells(arguments.cells, arguments.side, x, y);
  const float4 pixel = arguments.frame(x + cell.x, y + cell.y);
  const float4 sum = arguments.is_first ? float4{} : arguments.sums.load(x, y);
  const float weight = pixel.w * (eased(2.0f - cell.z * arguments.strictness) + 1e-5f);
  const float4 most = {fmaxf(sum.x, pixel.x), fmaxf(sum.y, pixel.y), fmaxf(sum.z, pixel.z), 1.0f};
  const float4 own = with_alpha(colour_of(pixel), 1.0f);
  arguments.sums.store(x, y, !arguments.takes_most ? sum + own * weight : pixel.w <= 0.5f ? sum : sum.w > 0.0f ? most : own);
}

// Torben's method, which moves nothing: it narrows a range of values until one is left.
KERNEL take_median(const Arguments arguments) {
  const int x = thread_position(arguments).x, row = thread_position(arguments).y;
  if (x >= arguments.target.width || row >= arguments.rows) return;
  auto for_covering = [&](const auto& body) {
    for (int layer = 0; layer < arguments.count; ++layer) {
      float4 pixel = arguments.layers.load(x, layer * arguments.rows + row);
      if (pixel.w > 0.5f) unrolled<0, 3>([&](int c) { body(c, channel(pixel, c)); });
    }
  };
  constexpr float huge = 3e38f;
  float low[3] = {huge, huge, huge}, high[3] = {-huge, -huge, -huge};
  int count = 0;
  for_covering([&](int c, float value) { low[c] = fminf(low[c], value), high[c] = fmaxf(high[c], value), count += c == 0; });
  float4 median = arguments.reference.load(x, arguments.top + row);
  for (bool is_found = count == 0; !is_found;) {
    is_found = low[0] == high[0] && low[1] == high[1] && low[2] == high[2];
    float guess[3], below[3] = {-huge, -huge, -huge}, above[3] = {huge, huge, huge};
    int lower[3] = {};
    unrolled<0, 3>([&](int c) {
      const float middle = 0.5f * low[c] + 0.5f * high[c];
      guess[c] = low[c] < middle && middle < high[c] ? middle : low[c];
    });
    for_covering([&](int c, float value) {
      if (value <= guess[c]) ++lower[c], below[c] = fmaxf(below[c], value);
      else above[c] = fminf(above[c], value);
    });
    unrolled<0, 3>([&](int c) {
      channel(median, c) = lower[c] > count / 2 ? low[c] : 0.5f * low[c] + 0.5f * above[c];
      if (lower[c] > (count - 1) / 2) high[c] = below[c];
      else low[c] = above[c];
    });
  }
  arguments.target.store(x, arguments.top + row, median);
}
