#include "framework/pixels.cuh"

KERNEL run_custom(const Arguments arguments) {
  if (threadIdx.x == 0 && threadIdx.y == 0) fill_variables(arguments);
  __syncthreads();
  const auto [x, y] = thread_position(arguments);
  const bool is_inside = x < arguments.columns && y < arguments.rows;
  if (!is_inside && !Arguments::calls_all) return;
  const auto& source = arguments.source;
  const custom::Image image(source.words, source.pixel_bytes, source.channels == 4, source.width, source.height,
                            arguments.time, arguments.frame);
  if constexpr (Arguments::is_last) {
    const float4 pixel = custom::filter(image, x, y);
    if (is_inside) arguments.target.store(x, y, pixel);
  } else {
    run_pass<Arguments::pass>(image, x, y);
  }
}
