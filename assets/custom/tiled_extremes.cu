// The darkest or lightest value in a square. Each block reads its tile into shared memory once.

#define CULENS_FILTER 2

parameter int radius = 2;           // 1 to 8 px
parameter choice keep = lightest;   // darkest, lightest: Which value wins.

constexpr int side = 16, margin = 8, wide = side + 2 * margin;

// With block(…) every thread is called, also beyond the picture, so __syncthreads is safe.
block(16, 16) float4 filter(Image image, int x, int y) {
  __shared__ float4 tile[wide][wide];
  const int column = threadIdx.x, row = threadIdx.y;
  for (int j = row; j < wide; j += side)
    for (int i = column; i < wide; i += side) tile[j][i] = image(x - column - margin + i, y - row - margin + j);
  __syncthreads();

  auto better = [](float a, float b) { return keep == keep.darkest ? fminf(a, b) : fmaxf(a, b); };
  float4 best = tile[row + margin][column + margin];
  for (int j = -radius; j <= radius; ++j)
    for (int i = -radius; i <= radius; ++i) {
      const float4 other = tile[row + margin + j][column + margin + i];
      best = make_float4(better(best.x, other.x), better(best.y, other.y), better(best.z, other.z), best.w);
    }
  return best;
}
