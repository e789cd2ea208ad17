// Hysteresis is a union-find over the ridge pixels, so an edge of any length takes three launches.
// Pixel i is node i + 1. Node 0 stands for every strong pixel, and a set's root is its least node.
#include "framework/pixels.cuh"

constexpr int strong = 0, no_ridge = -1;

// The same sectors and ties as OpenCV. A block works out each level and each gradient once.
KERNEL find_ridges(const Arguments arguments) {
  constexpr int rows = Arguments::run_height, width = Arguments::block_width, height = Arguments::block_height * rows;
  __shared__ int levels[height + 4][width + 4], strengths[height + 2][width + 2];
  __shared__ int slopes[height + 2][width + 2];  // across in the lower half, and down in the upper
  const auto& source = arguments.source;
  const int left = blockIdx.x * width, top = block_row(arguments) * height, thread = threadIdx.y * width + threadIdx.x;
#pragma unroll
  for (int start = 0; start < (height + 4) * (width + 4); start += Arguments::threads) {
    const int row = (start + thread) / (width + 4), column = (start + thread) % (width + 4);
    const int level = to_level<255>(sample(source, left - 2 + column, top - 2 + row).x);
    if (row < height + 4) levels[row][column] = level;
  }
  __syncthreads();
  for (int i = thread; i < (height + 2) * (width + 2); i += Arguments::threads) {
    const int row = i / (width + 2), column = i % (width + 2);
    auto at = [&](int across, int down) { return levels[row + 1 + down][column + 1 + across]; };
    const int falling = at(1, 1) - at(-1, -1), rising = at(1, -1) - at(-1, 1);
    const int2 slope = {falling + rising + 2 * (at(1, 0) - at(-1, 0)), falling - rising + 2 * (at(0, 1) - at(0, -1))};
    const bool is_inside = unsigned(left - 1 + column) < unsigned(source.width) && unsigned(top - 1 + row) < unsigned(source.height);
    strengths[row][column] = is_inside ? slope.x * slope.x + slope.y * slope.y : 0;
    slopes[row][column] = slope.y * 65536 + (slope.x & 65535);
  }
  __syncthreads();

#pragma unroll
  for (int row = threadIdx.y * rows + 1; row <= threadIdx.y * rows + rows; ++row) {
    const int column = threadIdx.x + 1, x = left + column - 1, y = top + row - 1;
    if (!inside(source, x, y)) return;
    const int strength = strengths[row][column], node = y * source.width + x + 1;
    bool ridge = strength > arguments.low;
    if (ridge) {
      constexpr int one = 1 << 15, tangent = 13573;  // of 22.5 degrees
      const int2 slope = {short(slopes[row][column]), slopes[row][column] >> 16};
      const bool level = abs(slope.y) * one < abs(slope.x) * tangent;
      const bool upright = abs(slope.y) * one > abs(slope.x) * (tangent + 2 * one);
      const int across = upright ? 0 : level || (slope.x ^ slope.y) >= 0 ? 1 : -1, down = !level;
      ridge = strength > strengths[row - down][column - across] && strength + (level || upright) > strengths[row + down][column + across];
    }
    arguments.parents[node] = !ridge ? no_ridge : strength > arguments.high ? strong : node;
    if (node == 1) arguments.parents[strong] = strong;
  }
}

// Shortens the path on its way. Any ancestor is a valid parent, so threads may overtake each other.
DEVICE int root_of(volatile int* parents, int node) {
  for (int parent = parents[node]; parent != node;) {
    const int above = parents[parent];
    if (above != parent) parents[node] = above;
    node = parent, parent = above;
  }
  return node;
}

// Calls `visit(x, y, node, is_ridge)` for each of the thread's rows. Most are no ridge, so all are read first.
template <typename Arguments, typename Visit>
DEVICE void for_own_nodes(const Arguments& arguments, int width, int height, Visit visit) {
  const auto [x, top] = thread_position(arguments);
  if (x >= width) return;
  unsigned ridges = 0;
#pragma unroll
  for (int row = 0; row < Arguments::run_height; ++row)
    ridges |= (arguments.parents[min(top + row, height - 1) * width + x + 1] != no_ridge) << row;
  for (int y = top; y < min(top + Arguments::run_height, height); ++y) visit(x, y, y * width + x + 1, ridges >> y - top & 1);
}

KERNEL join_ridges(const Arguments arguments) {
  for_own_nodes(arguments, arguments.width, arguments.height, [&](int x, int y, int node, bool is_ridge) {
    // The three neighbours above, and the one to the left.
    for (int i = 0; is_ridge && i < 4; ++i) {
      const int across = i % 3 - 1, down = i / 3 - 1, other = node + down * arguments.width + across;
      if (unsigned(x + across) >= arguments.width || y + down < 0) continue;
      if (arguments.parents[other] == no_ridge) continue;
      int first = node, second = other;
      while ((first = root_of(arguments.parents, first)) != (second = root_of(arguments.parents, second))) {
        const int later = max(first, second);
        if (atomicCAS(arguments.parents + later, later, min(first, second)) == later) break;
      }
    }
  });
}

KERNEL draw_edges(const Arguments arguments) {
  const auto& target = arguments.target;
  for_own_nodes(arguments, target.width, target.height, [&](int x, int y, int node, bool is_ridge) {
    target.store(x, y, with_alpha(grey(is_ridge && root_of(arguments.parents, node) == strong), 1.0f));
  });
}
