// From a video frame's planes to RGB, and back.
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

// As Yuv.rgb, and upright.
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

// Bob Weaver deinterlacing, for one plane. The first field's rows stay. A row between them is
// interpolated by the filters of the BBC's Weston 3 Field deinterlacer (PH-2071), and then kept as
// near to its own mean over time as the motion around it allows, as in yadif.
KERNEL deinterlace(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  const auto& now = arguments.now;
  if (!inside(now, x, y)) return;
  // A row outside gives way to the first field's nearest on the other side.
  auto at = [&, x = x, y = y](const auto& plane, int down) {
    const int row = y + down < 0 ? y + 1 : y + down >= now.height ? y - 1 : y + down;
    return int(plane.at(x, row)) >> arguments.shift;
  };
  // The second fields of the frame before and of this one lie on either side of the first, in time.
  auto twice_mean = [&](int down) { return at(arguments.before, down) + at(now, down); };
  const int above = at(now, -1), below = at(now, 1), near = above + below, far = at(now, -3) + at(now, 3);
  int value = (5077 * near - 981 * far) >> 13;
  if ((y & 1) == arguments.first_row) {
    value = at(now, 0);
  } else if (arguments.has_before) {
    auto change_in = [&](const auto& plane) { return (abs(at(plane, -1) - above) + abs(at(plane, 1) - below)) >> 1; };
    const int mean = twice_mean(0) >> 1, change = abs(at(arguments.before, 0) - at(now, 0));
    const int from_edge = min(y, now.height - 1 - y);
    int motion = max(change >> 1, max(change_in(arguments.before), change_in(arguments.after)));
    if (motion && from_edge >= 2) {
      // A mean that stands out from both its neighbours, as the means beyond do, is a comb's tooth.
      const int up = (twice_mean(-2) >> 1) - above, down = (twice_mean(2) >> 1) - below;
      const int over = min(min(mean - above, mean - below), max(up, down));
      const int under = min(min(above - mean, below - mean), -min(up, down));
      motion = max(motion, max(over, under));
    }
    if (from_edge < 4) {
      value = near >> 1;
    } else if (abs(above - below) > change) {
      const int detail = 5570 * twice_mean(0) - 3801 * (twice_mean(-2) + twice_mean(2)) + 1016 * (twice_mean(-4) + twice_mean(4));
      value = ((detail >> 2) + 4309 * near - 213 * far) >> 13;
    }
    value = clamp(value, mean - motion, mean + motion);
  }
  arguments.target[(long long)y * now.width + x] = clamp(value, 0, arguments.white) << arguments.shift;
}

// As yuv.planes_of. A thread takes the pixels of one chroma sample, and repeats an odd edge.
KERNEL convert_to_yuv(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments, x, y)) return;
  const auto& source = arguments.source;
  auto sample = [&](int index, float3 colour) {
    return rintf(fused_dot(colour, as_colour(arguments.matrix + 4 * index)) + arguments.matrix[4 * index + 3]);
  };
  float3 sum = {};
  for (int row = y * Arguments::down; row < (y + 1) * Arguments::down; ++row)
    for (int column = x * Arguments::across; column < (x + 1) * Arguments::across; ++column) {
      const float4 pixel = source.load(min(column, source.width - 1), min(row, source.height - 1));
      // Either HDR curve has reached its top by then, and infinity would become NaN.
      const float3 light = each(colour_of(pixel), [](float value) { return fminf(fmaxf(value, 0.0f), 100.0f); });
      const float3 colour = each(arguments.curve(light), [](float value) { return __saturatef(value); });
      const long long at = (long long)row * arguments.luma_pitch + column;
      arguments.luma[at] = sample(0, colour);
      if (Arguments::has_alpha) arguments.alpha[at] = rintf(__saturatef(pixel.w) * arguments.white);
      sum = sum + colour;
    }
  const float3 mean = sum * (1.0f / (Arguments::across * Arguments::down));
  const long long at = (long long)y * arguments.chroma_pitch + x;
  arguments.blue[at] = sample(1, mean);
  arguments.red[at] = sample(2, mean);
}
