#include "framework/pixels.cuh"

KERNEL pad(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (inside(arguments.target, x, y))
    arguments.target.store(x, y, sample_weighted(arguments.source, x - arguments.margin, y - arguments.margin));
}

// The sum over the lanes within `Radius` of this one, for a radius from 1 to 4.
template <int Radius>
DEVICE float sum_across(float own) {
  auto either_side = [](float value, int by) {
    return __shfl_up_sync(~0u, value, by) + __shfl_down_sync(~0u, value, by);
  };
  const float three = own + either_side(own, 1);
  if constexpr (Radius == 1) return three;
  else return either_side(three, Radius - 1) + (Radius == 2 ? -own : Radius == 3 ? own : three);
}

// For each offset, patch distances are box sums of squared differences: sliding down a thread's
// column in registers, then across the warp. The outer lanes only serve their neighbours.
KERNEL nl_means(const Arguments arguments) {
  constexpr int patch = Arguments::patch, rows = Arguments::run_height, tall = rows + 2 * patch;
  constexpr int at_once = Arguments::at_once;
  const int search = arguments.search, top = thread_position(arguments).y;
  const int column = blockIdx.x * (32 - 2 * patch) + threadIdx.x;
  if (top >= arguments.target.height) return;

  float3 own[tall];
#pragma unroll
  for (int row = 0; row < tall; ++row)
    own[row] = colour_of(arguments.source.load(column + search, top + search + row));
  float4 sums[rows] = {};
  float totals[rows] = {};

  for (int down = 0; down <= 2 * search; down += at_once) {
    for (int across = 0; across <= 2 * search; ++across) {
      // Offsets one above the other share all but one row.
      float4 others[tall + at_once - 1];
#pragma unroll
      for (int row = 0; row < tall + at_once - 1; ++row)
        others[row] = arguments.source.load(column + across, top + down + row);
#pragma unroll
      for (int shift = 0; shift < at_once; ++shift) {
        if (down + shift > 2 * search) break;
        float squares[tall], distance = 0.0f;
#pragma unroll
        for (int row = 0; row < tall; ++row) {
          const float3 change = colour_of(others[row + shift]) - own[row];
          squares[row] = fmaf(change.x, change.x, fmaf(change.y, change.y, change.z * change.z));
          if (Arguments::capped) squares[row] = fminf(squares[row], arguments.most_square);
          distance += squares[row];
          const int result = row - 2 * patch;
          if (result < 0) continue;
          // Sliding can leave a rounding error below zero.
          const float weight = fast_exp2(fabsf(sum_across<patch>(distance)) * arguments.falloff);
          sums[result] = multiply_add(others[result + patch + shift], weight, sums[result]);
          totals[result] += weight;
          distance -= squares[result];
        }
      }
    }
  }

  if (threadIdx.x < patch || threadIdx.x >= 32 - patch) return;
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (inside(arguments.target, column - patch, top + row))
      store_weighted(arguments.target, column - patch, top + row, sums[row] * (1.0f / totals[row]));
}
