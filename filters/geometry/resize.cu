#include "framework/cubic.cuh"
#include "framework/pixels.cuh"

template <int Support>
DEVICE float resampling_weight(float offset) {
  const float distance = fabsf(offset);
  if constexpr (Support == 0) return 1.0f;
  else if constexpr (Support == 1) return fmaxf(1.0f - distance, 0.0f);
  else if constexpr (Support == 2) return cubic(distance, -0.5f);
  else if (distance < 1e-4f) return 1.0f;
  else if (distance >= 3.0f) return 0.0f;
  else return __fdividef(sinpif(distance) * sinpif(distance * (1.0f / 3)), 3.2898681f * distance * distance);
}

// Along one axis. A thread's run lies across that axis, so its pixels share their weights.
KERNEL resample(const Arguments arguments) {
  constexpr bool down = Arguments::run_width > 1;
  constexpr int lines = Arguments::run_width * Arguments::run_height;
  int2 here = thread_position(arguments);
  // Columns a warp apart, so that neighbouring threads read neighbouring pixels.
  if (down) here.x -= threadIdx.x * (lines - 1);
  const int2 step = {down * Arguments::block_width, !down};
  if (!inside(arguments.target, here.x, here.y)) return;

  const int length = down ? arguments.source.height : arguments.source.width;
  const int new_length = down ? arguments.target.height : arguments.target.width;
  // In whole numbers, because a float would misplace the far end of a long side.
  const long long centre = (2ll * (down ? here.y : here.x) + 1) * length;
  const int nearest = centre / (2ll * new_length);
  const float beyond = float(centre - 2ll * new_length * nearest) / (2.0f * new_length) - 0.5f;
  const float squeeze = fminf(float(new_length) / length, 1.0f);
  const int reach = ceilf(Arguments::support / squeeze);

  float4 sums[lines] = {};
  float total = 0.0f;
  for (int tap = -reach; tap <= reach; ++tap) {
    const float weight = resampling_weight<Arguments::support>((tap - beyond) * squeeze);
    total += weight;
#pragma unroll
    for (int line = 0; line < lines; ++line) {
      const int x = down ? here.x + line * step.x : nearest + tap, y = down ? nearest + tap : here.y + line;
      sums[line] = multiply_add(sample_weighted(arguments.source, x, y), weight, sums[line]);
    }
  }
#pragma unroll
  for (int line = 0; line < lines; ++line) {
    const int x = here.x + line * step.x, y = here.y + line * step.y;
    if (inside(arguments.target, x, y)) store_weighted(arguments.target, x, y, sums[line] * (1.0f / total));
  }
}
