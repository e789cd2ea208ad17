// As Yuv.rgb, and upright.
#include "framework/pixels.cuh"

template <typename Members>
struct VideoPlane : Members {
  DEVICE float at(int x, int y) const {
    return __ldg(this->samples + (long long)clamp(y, 0, this->height - 1) * this->pitch + clamp(x, 0, this->width - 1) * this->step);
  }

  DEVICE float between(float x, float y) const {
    const int left = floorf(x), top = floorf(y);
    auto along = [&](int row) { return mix(at(left, row), at(left + 1, row), x - left); };
    return mix(along(top), along(top + 1), y - top);
  }
};

KERNEL convert_yuv(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  if (!inside(arguments.target, position.x, position.y)) return;
  const int turn = arguments.orientation;
  const int across = turn == 2 || turn == 3 || turn == 6 || turn == 7 ? arguments.target.width - 1 - position.x : position.x;
  const int down = turn == 3 || turn == 4 || turn >= 7 ? arguments.target.height - 1 - position.y : position.y;
  const int column = turn > 4 ? down : across, row = turn > 4 ? across : down;
  const int x = arguments.left + column, y = arguments.top + row;
  // As Yuv.has_superwhites. A cell is 1 or 4 pixels wide.
  if (((column | row) & (arguments.cell - 1)) == 0 && column + arguments.cell <= arguments.columns && row + arguments.cell <= arguments.rows) {
    int filled = 0;
    while (filled < arguments.cell && arguments.luma.at(x + filled, y + filled) > arguments.brightest) filled++;
    if (filled == arguments.cell) *arguments.has_superwhites = 1;
  }
  const float u = (x + 0.5f) * arguments.per_pixel[0] - 0.5f, v = (y + 0.5f) * arguments.per_pixel[1] - 0.5f;
  const float3 samples = {arguments.luma.at(x, y), arguments.blue.between(u, v), arguments.red.between(u, v)};
  auto primary = [&](int index) {
    const float value = fused_dot(samples, as_colour(arguments.matrix + 4 * index)) + arguments.matrix[4 * index + 3];
    return arguments.light ? __ldg(arguments.light + to_level<65535>(value)) : fmaxf(value, 0.0f);
  };
  arguments.target.store(position.x, position.y, {primary(0), primary(1), primary(2), arguments.alpha.at(x, y) * arguments.per_level});
}
