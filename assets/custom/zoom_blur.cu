// Streaks the image away from a point, as zooming during an exposure does.

#define CULENS_FILTER 1

parameter float strength = 0.15;  // 0 to 1: The share of the way to the centre that is averaged.
parameter float centre_x = 0.5;   // 0 to 1: The centre, as a share of the width.
parameter float centre_y = 0.5;   // 0 to 1: The centre, as a share of the height.
parameter int taps = 32;          // 1 to 128: More are smoother and slower.

float4 filter(Image image, int x, int y) {
  const float across = centre_x * image.width - x, down = centre_y * image.height - y;
  float4 sum = {};
  for (int tap = 0; tap < taps; ++tap) {
    const float way = strength * tap / taps;
    const float4 pixel = image.sample(x + across * way, y + down * way);
    // Weighted by alpha, so that a hidden colour stays hidden.
    sum += make_float4(pixel.x, pixel.y, pixel.z, 1) * pixel.w;
  }
  return sum / make_float4(sum.w + 1e-12f, sum.w + 1e-12f, sum.w + 1e-12f, taps);
}
