// As in demosaic.py. A block takes its tile through all stages in shared memory.
#include "raw/mosaic.cuh"

constexpr int tile = 32, margin = 8, side = tile + 2 * margin;

// Visits the tile and `Reach` samples around it. With a `parity`, only those that are not green.
template <int Reach, int Step = 1, typename Visit>
DEVICE void over_tile(const Visit& visit, int parity = 0) {
  constexpr int rows = tile + 2 * Reach, columns = rows / Step, first = margin - Reach;
  for (int i = threadIdx.y * 32 + threadIdx.x; i < rows * columns; i += 256) {
    const int row = i / columns, column = i % columns * Step + (Step - 1 & row + parity);
    visit((first + row) * side + first + column);
  }
  __syncthreads();
}

// Of the differences in a window of 5 samples along and 3 across.
DEVICE float evenness(const float* differences, int along, int across) {
  float sum = 1.5e-3f;
#pragma unroll
  for (int line = -1; line <= 1; ++line)
#pragma unroll
    for (int i = -2; i <= 2; ++i) {
      const float* own = differences + line * across + i * along;
      sum += fabsf(own[along] - own[-along]);
    }
  return fast_reciprocal(sum * sum * sum);
}

KERNEL demosaic(const Arguments arguments) {
  __shared__ float roots[side * side], differences[2][side * side];
  // These are only for samples that are not green, so two neighbours share an index.
  __shared__ float weights[2][side * side / 2], found[side * side / 2];
  const int left = blockIdx.x * tile, top = block_row(arguments) * tile;
  const int parity = arguments.red_row + arguments.red_column & 1;

  over_tile<margin>([&](int at) {
    roots[at] = mirrored(arguments.roots, left - margin + at % side, top - margin + at / side);
  });
  over_tile<margin - 2>([&](int at) {
    unrolled<0, 2>([&](int upright) {
      const float* own = roots + at;
      const int step = upright ? side : 1;
      differences[upright][at] = 0.5f * (own[-step] + own[step] - own[0]) - 0.25f * (own[-2 * step] + own[2 * step]);
    });
  });
  over_tile<3, 2>([&](int at) {
    weights[0][at / 2] = evenness(differences[0] + at, 1, side);
    weights[1][at / 2] = evenness(differences[1] + at, side, 1);
  }, parity);
  over_tile<1, 2>([&](int at) {
    float sum = 0.0f, total = 0.0f;
    unrolled<0, 4>([&](int way) {
      const int step = (way / 2 ? side : 1) * (way % 2 ? -1 : 1);
      const float *own = differences[way / 2] + at, weight = weights[way / 2][at / 2 + step];
      sum += weight * (0.45f * own[0] - 0.42f * own[step] + 0.13f * own[2 * step]);
      total += weight;
    });
    found[at / 2] = sum * fast_reciprocal(total);
  }, parity);

  for (int row = threadIdx.y; row < tile; row += Arguments::block_height) {
    const int x = left + threadIdx.x, y = top + row, at = (margin + row) * side + margin + threadIdx.x;
    if (!inside(arguments.target, x, y)) return;
    auto green_at = [&](int place) { return roots[place] + found[place / 2]; };
    const float green = (x + y & 1) == parity ? green_at(at) : roots[at];
    // What green leaves of the nearest samples of a colour is interpolated bilinearly.
    auto other = [&](int own_column, int own_row) {
      const int across = (x ^ own_column) & 1, down = ((y ^ own_row) & 1) * side;
      auto rest = [&](int place) { return fmaf(green_at(place), -arguments.share, roots[place]); };
      const float sum = (rest(at - down - across) + rest(at - down + across)) + (rest(at + down - across) + rest(at + down + across));
      return fmaf(green, arguments.share, 0.25f * sum);
    };
    const float3 colour = {other(arguments.red_column, arguments.red_row), green, other(~arguments.red_column, ~arguments.red_row)};
    const float3 light = each(colour, [](float root) { return fmaxf(root, 0.0f) * root; });
    arguments.target.store(x, y, transformed(light, arguments.matrix));
  }
}
