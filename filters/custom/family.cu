#include "framework/pixels.cuh"

KERNEL run_custom(const Arguments arguments) {
  if (threadIdx.x == 0 && threadIdx.y == 0) fill_parameters(arguments);
  __syncthreads();
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const auto& source = arguments.source;
  const custom::Image image(source.words, sizeof *source.words, source.channels == 4, source.width, source.height);
  const float4 pixel = custom::filter(image, x, y);
  arguments.target.store(x, y, pixel);
}
