// A reduced pixel holds the guide's colour and the mask. A fit holds three slopes and an offset.
#include "algorithms/blocks.cuh"

template <typename Members>
struct Guide : Members {
  DEVICE float3 operator()(int x, int y) const {
    return this->canvas.encode(saturated(colour_of(sample(this->picture, x, y))));
  }
};

template <typename Source>
DEVICE float4 window_mean(const Source& source, int x, int y, int radius) {
  float4 sum = {};
  for (int row = y - radius; row <= y + radius; ++row)
    for (int column = x - radius; column <= x + radius; ++column) sum = sum + sample(source, column, row);
  return sum * (1.0f / ((2 * radius + 1) * (2 * radius + 1)));
}

KERNEL reduce_guide(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  arguments.target.store(x, y, block_mean(x, y, arguments.factor, [&](int column, int row) {
    return with_alpha(arguments.guide(column, row), sample(arguments.plane, column, row).x);
  }));
}

KERNEL fit_guide(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int radius = arguments.radius;
  // Products of differences from the mean keep their digits in floats.
  const float4 mean = window_mean(arguments.source, x, y, radius);
  float3 squares = {}, products = {}, covariance = {};
  for (int row = y - radius; row <= y + radius; ++row) {
    for (int column = x - radius; column <= x + radius; ++column) {
      const float4 pixel = sample(arguments.source, column, row) - mean;
      const float3 colour = colour_of(pixel);
      squares = squares + colour * colour;
      products = products + colour * float3{colour.y, colour.z, colour.x};
      covariance = multiply_add(colour, pixel.w, covariance);
    }
  }
  // Elimination, since a determinant cancels where the channels move together.
  squares = squares + arguments.epsilon * ((2 * radius + 1) * (2 * radius + 1));
  const float green_by_red = products.x / squares.x, blue_by_red = products.z / squares.x;
  const float green = squares.y - green_by_red * products.x, shared = products.y - green_by_red * products.z;
  const float blue_by_green = shared / green, green_rest = covariance.y - green_by_red * covariance.x;
  float3 slope;
  slope.z = (covariance.z - blue_by_red * covariance.x - blue_by_green * green_rest) /
            (squares.z - blue_by_red * products.z - blue_by_green * shared);
  slope.y = green_rest / green - blue_by_green * slope.z;
  slope.x = covariance.x / squares.x - green_by_red * slope.y - blue_by_red * slope.z;
  arguments.target.store(x, y, with_alpha(slope, mean.w - dot(slope, colour_of(mean))));
}

KERNEL average_fits(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (inside(arguments.target, x, y))
    arguments.target.store(x, y, window_mean(arguments.source, x, y, arguments.radius));
}

KERNEL apply_fits(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  // Positions count in the whole picture, so that they round alike in a tile.
  const float across = (arguments.left + x + 0.5f) * arguments.scale - arguments.skipped_columns;
  const float down = (arguments.top + y + 0.5f) * arguments.scale - arguments.skipped_rows;
  const float4 fit = bilinear(across, down, [&](int column, int row) { return sample(arguments.fits, column, row); });
  const float value = dot(colour_of(fit), arguments.guide(x, y)) + fit.w;
  arguments.target.store(x, y, opaque_grey((value - 0.5f) * arguments.contrast + 0.5f));
}
