// Weighted means around each pixel, through shared memory.
#pragma once
#include "framework/planes.cuh"

// A block's part of the target. A launch may cover layers one below the other, each in whole blocks.
template <typename Arguments>
struct Block {
  static constexpr int width = Arguments::block_width, height = Arguments::block_height;
  const Arguments& arguments;
  int layer, left, top, x, y;

  DEVICE Block(const Arguments& given) : arguments(given) {
    const int rows = (given.target.height + height - 1) / height;
    layer = block_row(given) / rows, left = blockIdx.x * width, top = block_row(given) % rows * height;
    x = left + threadIdx.x, y = top + threadIdx.y;
  }
  DEVICE int column(int wanted) const { return clamp(wanted, 0, arguments.target.width - 1); }
  DEVICE int row(int wanted) const { return clamp(wanted, 0, arguments.target.height - 1); }

  // Calls `body(i, j, x, y)` for each cell of a tile with a margin, and the pixel that it holds.
  template <int Margin, typename Body>
  DEVICE void fill(const Body& body) const {
    constexpr int across = width + 2 * Margin;
    for (int at = threadIdx.y * width + threadIdx.x; at < across * (height + 2 * Margin); at += width * height)
      body(at % across, at / across, column(left - Margin + at % across), row(top - Margin + at / across));
    __syncthreads();
  }

  // The mean of each plane around this thread's pixel, weighted like a tent.
  template <int Radius, int Count>
  DEVICE void tents(const float (&planes)[Count][height + 2 * Radius][width + 2 * Radius], float (&means)[Count]) const {
    __shared__ float rows[Count][height + 2 * Radius][width];
    auto tent = [](const float* first, int stride) {
      float sum = 0.0f;
#pragma unroll
      for (int i = 0; i <= 2 * Radius; ++i)
        sum = fmaf(first[i * stride], float(Radius + 1 - abs(i - Radius)) / ((Radius + 1) * (Radius + 1)), sum);
      return sum;
    };
    for (int j = threadIdx.y; j < height + 2 * Radius; j += height)
#pragma unroll
      for (int c = 0; c < Count; ++c) rows[c][j][threadIdx.x] = tent(&planes[c][j][threadIdx.x], 1);
    __syncthreads();
#pragma unroll
    for (int c = 0; c < Count; ++c) means[c] = tent(&rows[c][threadIdx.y][threadIdx.x], width);
  }

  template <typename Cell>
  DEVICE void store(Cell value) const {
    if (inside(arguments.target, x, y)) *arguments.target.at(layer, x, y) = value;
  }
};
