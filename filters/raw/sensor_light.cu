// As in sensor_light.py.
#include "raw/highlights.cuh"
#include "raw/mosaic.cuh"

// Colours whose cells divide the picture evenly.
template <typename Members>
struct Grid : Members {
  DEVICE float3 at(int x, int y) const {
    return bilinear((x + 0.5f) * this->across, (y + 0.5f) * this->down, [&](int column, int row) {
      return as_colour(this->cells + 3 * (clamp(row, 0, this->rows - 1) * this->columns + clamp(column, 0, this->columns - 1)));
    });
  }
};

DEVICE float channel_of(float3 colour, int index) { return index == 0 ? colour.x : index == 1 ? colour.y : colour.z; }

// Indexing an argument by a variable would copy it to local memory.
DEVICE float at_place(const float* values, int x, int y) {
  return y & 1 ? (x & 1 ? values[3] : values[2]) : (x & 1 ? values[1] : values[0]);
}

template <typename Arguments>
DEVICE float3 gains_at(const Arguments& arguments, int x, int y) {
  return Arguments::has_shading ? as_colour(arguments.gains) * arguments.shading.at(x, y) : as_colour(arguments.gains);
}

template <typename Level>
DEVICE float without_defect(const Level& level) {
  float most = -1e9f, least = 1e9f;
  unrolled<0, 9>([&](int i) {
    if (i == 4) return;
    const float like = level(i % 3 * 2 - 2, i / 3 * 2 - 2);
    most = fmaxf(most, like), least = fminf(least, like);
  });
  const float own = level(0, 0);
  if (own <= 1.25f * most + 0.01f && own >= 0.25f * least - 0.01f) return own;
  float spill = 0.0f, sum = 0.0f;
  unrolled<0, 4>([&](int way) {
    const int across = (way == 0) - (way == 1), down = (way == 2) - (way == 3);
    spill = fmaxf(spill, fabsf(level(across, down) - level(3 * across, 3 * down)));
    sum += level(2 * across, 2 * down);
  });
  return 10.0f * spill < fmaxf(own - most, least - own) ? 0.25f * sum : own;
}

// For a mosaic or a grey sensor.
KERNEL balance_samples(const Arguments arguments) {
  constexpr int width = Arguments::block_width, height = Arguments::block_height * Arguments::run_height;
  __shared__ float levels[height + 6][width + 6];
  const int left = blockIdx.x * width, top = block_row(arguments) * height;
  for (int i = threadIdx.y * width + threadIdx.x; i < (height + 6) * (width + 6); i += Arguments::threads) {
    const int row = i / (width + 6), column = i % (width + 6), x = left + column - 3, y = top + row - 3;
    const float sample = mirrored(arguments.source, x, y) * arguments.unit;
    levels[row][column] = (sample - at_place(arguments.black, x, y)) * at_place(arguments.scale, x, y);
  }
  __syncthreads();

  for (int row = threadIdx.y; row < height; row += Arguments::block_height) {
    const int x = left + threadIdx.x, y = top + row;
    if (!inside(arguments.target, x, y)) return;
    auto level = [&](int across, int down) { return levels[row + 3 + down][threadIdx.x + 3 + across]; };
    const int colour = at_place(arguments.pattern, x, y);
    const float3 gains = gains_at(arguments, x, y);
    const float own = without_defect(level);
    float light = own * channel_of(gains, colour);
    if constexpr (Arguments::is_mosaic) {
      if (own >= fading * arguments.saturation) {
        float3 most = grey(-1e9f), sums = {}, counts = {};
        unrolled<0, 9>([&](int i) {
          const int across = i % 3 - 1, down = i / 3 - 1, its = at_place(arguments.pattern, x + across, y + down);
          const float value = its == colour ? own : level(across, down);
          const float3 is_its = {float(its == 0), float(its == 1), float(its == 2)};
          sums = multiply_add(is_its, value, sums), counts = counts + is_its;
          most = {fmaxf(most.x, its == 0 ? value : -1e9f), fmaxf(most.y, its == 1 ? value : -1e9f),
                  fmaxf(most.z, its == 2 ? value : -1e9f)};
        });
        if (largest(most) * arguments.per_saturation >= 1.0f) {
          const float3 near = {bright_side(sums.x / counts.x, most.x), bright_side(sums.y / counts.y, most.y),
                               bright_side(sums.z / counts.z, most.z)};
          if (const float3 fills = near * arguments.per_saturation; largest(fills) >= 1.0f)
            light = channel_of(restored(fills, near * gains, arguments.outer.at(x, y), arguments.inner.at(x, y)), colour);
        }
      }
      light = sqrtf(fmaxf(light + arguments.pedestal, 0.0f));
    }
    arguments.target.store(x, y, opaque_grey(light));
  }
}

// For samples that have all three colours.
KERNEL balance_pixels(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const float3 samples = colour_of(arguments.source.load(x, y)) * arguments.unit;
  const float3 levels = (samples - as_colour(arguments.black)) * as_colour(arguments.scale);
  float3 light = levels * gains_at(arguments, x, y);
  if (const float3 fills = levels * arguments.per_saturation; largest(fills) >= 1.0f)
    light = restored(fills, light, arguments.outer.at(x, y), arguments.inner.at(x, y));
  arguments.target.store(x, y, transformed(light, arguments.matrix));
}
