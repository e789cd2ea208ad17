// The second half of a kernel that works down its columns first, and then along its rows.
#pragma once
#include "framework/pixels.cuh"

template <typename Array>
constexpr int length_of = 0;
template <typename Element, int Length>
constexpr int length_of<const Element (&)[Length]> = Length;

// `tile` holds the block's rows plane by plane, four values to a Quad. `compute(row, run, quads)`
// gives four neighbouring results in each plane, and `store(x, y, values)` gets [pixel][plane].
template <typename Value, typename Arguments, typename Quad, int Planes, int Rows, int Quads,
          typename Compute, typename Store>
DEVICE void along_rows(const Arguments& arguments, Quad (&tile)[Planes][Rows][Quads], Compute compute,
                       Store store) {
  constexpr int columns = Arguments::columns, runs = columns / 4;
  const int left = blockIdx.x * columns, top = block_row(arguments) * Rows;
  __syncthreads();
  if constexpr (Arguments::narrow) {
    for (int item = threadIdx.x; item < Rows * runs; item += Arguments::threads) {
      const int row = item / runs, run = item % runs;
      if (!inside(arguments.target, left + run * 4, top + row)) continue;
      Quad quads[Planes];
      compute(row, run, quads);
      Value values[4][Planes];
#pragma unroll
      for (int i = 0; i < Planes; ++i)
        values[0][i] = quads[i].x, values[1][i] = quads[i].y, values[2][i] = quads[i].z, values[3][i] = quads[i].w;
      store(left + run * 4, top + row, static_cast<const Value (&)[4][Planes]>(values));
    }
  } else {
    // Wide pixels coalesce only one to a thread, so a warp deals its row's results out again.
    static_assert(Quads == 32);
    const int lane = threadIdx.x % 32;
    for (int row = threadIdx.x / 32; row < Rows && top + row < arguments.target.height;
         row += Arguments::threads / 32) {
      Quad quads[Planes];
      compute(row, min(lane, runs - 1), quads);
      __syncwarp();
#pragma unroll
      for (int i = 0; i < Planes; ++i) tile[i][row][lane] = quads[i];
      __syncwarp();
#pragma unroll
      for (int start = 0; start < columns; start += 32) {
        const int column = start + lane;
        Value values[1][Planes];
#pragma unroll
        for (int i = 0; i < Planes; ++i) values[0][i] = reinterpret_cast<const Value*>(tile[i][row])[column];
        if (column < columns && left + column < arguments.target.width)
          store(left + column, top + row, static_cast<const Value (&)[1][Planes]>(values));
      }
    }
  }
}
