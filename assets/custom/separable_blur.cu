// A Gaussian blur in two passes: along the rows into a buffer, and then down its columns.

#define CULENS_FILTER 2

parameter float sigma = 4;  // 0.3 to 30 px: How wide the blur is.

buffer float4 rows;  // one value a pixel

template <typename Read>
float4 blurred(Read read) {
  const int radius = 4 * sigma + 0.5f;
  float4 sum = {};
  float total = 0;
  for (int i = -radius; i <= radius; ++i) {
    const float weight = expf(-0.5f * i * i / (sigma * sigma));
    sum += read(i) * weight;
    total += weight;
  }
  return sum / total;
}

pass void along_rows(Image image, int x, int y) {
  rows.set(x, y, blurred([&](int i) {
    const float4 pixel = image(x + i, y);
    return pixel * make_float4(pixel.w, pixel.w, pixel.w, 1);  // hidden colour must not bleed
  }));
}

float4 filter(Image image, int x, int y) {
  const float4 mean = blurred([&](int i) { return rows(x, y + i); });
  const float alpha = fmaxf(mean.w, 1e-6f);
  return mean / make_float4(alpha, alpha, alpha, 1);
}
