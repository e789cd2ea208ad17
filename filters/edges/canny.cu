// Ridges are kept as bits. Hysteresis is a union-find over the runs of weak ones, so an edge of any
// length takes the same launches. A run's node is its first pixel's index plus 1. Node 0 stands for
// every strong pixel, and a set's root is its least node.
#include "framework/pixels.cuh"

// A warp has a column to a lane. Its outer two at each end only serve the others.
constexpr int word_width = 28, strong = 0;
constexpr unsigned word_mask = (1u << word_width) - 1;

struct alignas(8) Ridges {
  unsigned weak, strong;
};

// The first bit of the run of set bits that has this one.
DEVICE int run_start(unsigned bits, int bit) { return 32 - __clz(~bits & (1u << bit) - 1); }

// The same sectors and ties as OpenCV. A warp goes down its columns.
KERNEL find_ridges(const Arguments arguments) {
  constexpr int rows = Arguments::run_height;
  const auto& source = arguments.source;
  const int word = blockIdx.x * Arguments::block_height + threadIdx.y, bit = threadIdx.x - 2, x = word * word_width + bit;
  const int top = block_row(arguments) * rows;
  if (word >= arguments.words) return;
  int levels[rows + 4];
#pragma unroll
  for (int row = 0; row < rows + 4; ++row) levels[row] = source.read(clamp(x, 0, source.width - 1), row_from(source, top, row - 2)) & 255;

  int differences[rows + 4], sums[rows + 4], strengths[rows + 4][3];
  int2 slopes[rows + 4];
  unsigned weak = 0, sure = 0;  // of the row that has this lane's number
  const bool is_column = unsigned(x) < unsigned(source.width), is_own = is_column && unsigned(bit) < word_width;
  unrolled<0, rows + 4>([&](auto row) {
    const int left = __shfl_up_sync(~0u, levels[row], 1), right = __shfl_down_sync(~0u, levels[row], 1);
    differences[row] = right - left, sums[row] = left + 2 * levels[row] + right;
    if constexpr (row >= 2) {
      const int2 slope = slopes[row] = {differences[row - 2] + 2 * differences[row - 1] + differences[row], sums[row] - sums[row - 2]};
      const int own = is_column && unsigned(top + row - 3) < unsigned(source.height) ? slope.x * slope.x + slope.y * slope.y : 0;
      strengths[row][0] = __shfl_up_sync(~0u, own, 1), strengths[row][1] = own, strengths[row][2] = __shfl_down_sync(~0u, own, 1);
    }
    if constexpr (row >= 4) {
      const auto &above = strengths[row - 2], &beside = strengths[row - 1], &below = strengths[row];
      const int strength = beside[1];
      if (!__ballot_sync(~0u, is_own && strength > arguments.low)) return;
      constexpr int one = 1 << 15, tangent = 13573;  // of 22.5 degrees
      const int2 slope = slopes[row - 1];
      const bool level = abs(slope.y) * one < abs(slope.x) * tangent, upright = abs(slope.y) * one > abs(slope.x) * (tangent + 2 * one);
      const int rival = level ? max(beside[0], beside[2] - 1) : upright ? max(above[1], below[1] - 1)
                        : (slope.x ^ slope.y) >= 0 ? max(above[0], below[2]) : max(above[2], below[0]);
      const bool is_ridge = is_own && strength > max(rival, arguments.low);
      const unsigned all = __ballot_sync(~0u, is_ridge), high = __ballot_sync(~0u, is_ridge && strength > arguments.high);
      if (threadIdx.x == row - 4) weak = (all ^ high) >> 2, sure = high >> 2;
    }
  });
  const int y = top + threadIdx.x;
  if (threadIdx.x >= rows || y >= source.height) return;
  arguments.ridges[y * arguments.words + word] = {weak, sure};
  for (unsigned starts = weak & ~(weak << 1); starts; starts &= starts - 1) {
    const int node = y * source.width + word * word_width + __ffs(starts);
    arguments.parents[node] = node;
  }
}

// Shortens the path on its way. Any ancestor is a valid parent, so threads may overtake each other.
DEVICE int root_of(volatile int* parents, int node) {
  for (int parent = node == strong ? strong : parents[node]; parent != node;) {
    const int above = parent == strong ? strong : parents[parent];
    if (above != parent) parents[node] = above;
    node = parent, parent = above;
  }
  return node;
}

DEVICE void join(int* parents, int first, int second) {
  while ((first = root_of(parents, first)) != (second = root_of(parents, second))) {
    const int later = max(first, second);
    if (atomicCAS(parents + later, later, min(first, second)) == later) return;
  }
}

// Calls `visit` with the bits of each run that starts in this thread's quarter of a word. Following
// parents is slow, so few runs should wait for each other.
template <typename Visit>
DEVICE void for_own_runs(unsigned bits, Visit visit) {
  for (unsigned starts = bits & ~(bits << 1) & 127 << threadIdx.x % 4 * 7; starts; starts &= starts - 1)
    visit(bits & ~(bits + (starts & -starts)));
}

// Joins each run with the strong pixels that it touches, and with the runs above it and to its left.
KERNEL join_ridges(const Arguments arguments) {
  const int word = thread_position(arguments).x / 4, y = thread_position(arguments).y;
  auto at = [&](int across, int down) {
    const bool is_inside = unsigned(word + across) < unsigned(arguments.words) && unsigned(y + down) < unsigned(arguments.height);
    return is_inside ? arguments.ridges[(y + down) * arguments.words + word + across] : Ridges{};
  };
  const unsigned own = at(0, 0).weak;
  if (!own) return;
  // With a pixel more at each end, so that bit 1 is the word's first.
  auto widened = [](unsigned left, unsigned middle, unsigned right) { return left >> word_width - 1 | middle << 1 | right << word_width + 1; };
  auto strong_in = [&](int down) { return widened(at(-1, down).strong, at(0, down).strong, at(1, down).strong); };
  const unsigned strong_near = strong_in(-1) | strong_in(0) | strong_in(1), left = at(-1, 0).weak;
  const unsigned above_left = at(-1, -1).weak, above = at(0, -1).weak, weak_above = widened(above_left, above, at(1, -1).weak);
  const int first = y * arguments.width + word * word_width + 1;

  for_own_runs(own, [&](unsigned run) {
    const unsigned near = run | run << 1 | run << 2;
    const int node = first + __ffs(run) - 1;
    if (near & strong_near) join(arguments.parents, node, strong);
    if (run & left >> word_width - 1) join(arguments.parents, node, first - word_width + run_start(left, word_width - 1));
    // A run above ends with its word, so it is met once inside the word and once at each end.
    const unsigned met = near & weak_above, inner = met & word_mask << 1;
    for (unsigned starts = met & ~(inner << 1 & word_mask << 1); starts; starts &= starts - 1) {
      const int bit = __ffs(starts) - 2;
      const int start = bit < 0 ? run_start(above_left, word_width - 1) - word_width : bit == word_width ? bit : run_start(above, bit);
      join(arguments.parents, node, first - arguments.width + start);
    }
  });
}

// Makes strong the runs that reach a strong pixel.
KERNEL settle_ridges(const Arguments arguments) {
  const int word = thread_position(arguments).x / 4, y = thread_position(arguments).y;
  if (word >= arguments.words || y >= arguments.height) return;
  Ridges& own = arguments.ridges[y * arguments.words + word];
  for_own_runs(own.weak, [&](unsigned run) {
    if (root_of(arguments.parents, y * arguments.width + word * word_width + __ffs(run)) == strong) atomicAdd(&own.strong, run);
  });
}

KERNEL draw_edges(const Arguments arguments) {
  constexpr int columns = Arguments::run_width, rows = Arguments::run_height;
  const auto& target = arguments.target;
  const auto [x, top] = thread_position(arguments);
  if (x >= target.width) return;
  unsigned edges[rows];
#pragma unroll
  for (int row = 0; row < rows; ++row)
    edges[row] = __ldg(&arguments.ridges[min(top + row, target.height - 1) * arguments.words + x / word_width].strong) >> x % word_width;
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    float4 run[columns];
#pragma unroll
    for (int i = 0; i < columns; ++i) run[i] = with_alpha(grey(edges[row] >> i & 1 ? 1.0f : 0.0f), 1.0f);
    if (top + row < target.height) target.store_run(x, top + row, run);
  }
}
