// As in sharpen.py.
#include "raw/mosaic.cuh"

KERNEL sharpen(const Arguments arguments) {
  constexpr int width = Arguments::block_width, height = Arguments::block_height * Arguments::run_height;
  __shared__ float roots[height + 4][width + 4];
  const auto& source = arguments.source;
  const int left = blockIdx.x * width, top = block_row(arguments) * height;
  for (int i = threadIdx.y * width + threadIdx.x; i < (height + 4) * (width + 4); i += Arguments::threads) {
    const int row = i / (width + 4), column = i % (width + 4);
    const float4 pixel = source.load(mirrored(left + column - 2, source.width), mirrored(top + row - 2, source.height));
    roots[row][column] = sqrtf(fmaxf(dot(colour_of(pixel), as_colour(arguments.luminance)), 0.0f) + 1e-3f);
  }
  __syncthreads();

  for (int row = threadIdx.y; row < height; row += Arguments::block_height) {
    const int x = left + threadIdx.x, y = top + row;
    if (!inside(source, x, y)) return;
    const float root = roots[row + 2][threadIdx.x + 2];
    float detail = root, most = root, least = root;
    unrolled<0, 25>([&](int i) {
      auto tap = [](int at) { return at == 2 ? 0.375f : at % 2 ? 0.25f : 0.0625f; };
      const float near = roots[row + i / 5][threadIdx.x + i % 5];
      detail = fmaf(near, -tap(i / 5) * tap(i % 5), detail);
      if (i / 5 % 4 && i % 5 % 4) most = fmaxf(most, near), least = fminf(least, near);
    });
    const float sharp = root + detail * __saturatef((most - least) * arguments.per_threshold - 1.0f) * arguments.amount;
    const float gain = mix(fminf(fmaxf(sharp, least), most), sharp, 0.25f) * fast_reciprocal(root);
    arguments.target.store(x, y, with_alpha(colour_of(source.load(x, y)) * (gain * gain), 1.0f));
  }
}
