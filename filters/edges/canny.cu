// Hysteresis is a union-find over the ridge pixels, so an edge of any length takes three launches.
// Pixel i is node i + 1. Node 0 stands for every strong pixel, and a set's root is its least node.
#include "framework/pixels.cuh"

constexpr int strong = 0, no_ridge = -1;

template <typename Source>
DEVICE int2 gradient(const Source& source, int x, int y) {
  auto at = [&](int across, int down) { return to_level<255>(sample(source, x + across, y + down).x); };
  const int falling = at(1, 1) - at(-1, -1), rising = at(1, -1) - at(-1, 1);
  return {falling + rising + 2 * (at(1, 0) - at(-1, 0)), falling - rising + 2 * (at(0, 1) - at(0, -1))};
}

// The same sectors and ties as OpenCV.
KERNEL find_ridges(const Arguments arguments) {
  const auto& source = arguments.source;
  const int2 here = thread_position(arguments);
  if (!inside(source, here.x, here.y)) return;
  auto strength_at = [&](int across, int down) {
    const unsigned x = here.x + across, y = here.y + down;
    if (x >= source.width || y >= source.height) return 0;
    const int2 slope = gradient(source, x, y);
    return slope.x * slope.x + slope.y * slope.y;
  };

  const int2 slope = gradient(source, here.x, here.y);
  const int strength = slope.x * slope.x + slope.y * slope.y, node = here.y * source.width + here.x + 1;
  bool ridge = strength > arguments.low;
  if (ridge) {
    constexpr int one = 1 << 15, tangent = 13573;  // of 22.5 degrees
    const bool level = abs(slope.y) * one < abs(slope.x) * tangent;
    const bool upright = abs(slope.y) * one > abs(slope.x) * (tangent + 2 * one);
    const int across = upright ? 0 : level || (slope.x ^ slope.y) >= 0 ? 1 : -1, down = !level;
    ridge = strength > strength_at(-across, -down) && strength + (level || upright) > strength_at(across, down);
  }
  arguments.parents[node] = !ridge ? no_ridge : strength > arguments.high ? strong : node;
  if (node == 1) arguments.parents[strong] = strong;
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

KERNEL join_ridges(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  const int node = y * arguments.width + x + 1;
  if (!inside(arguments, x, y) || arguments.parents[node] == no_ridge) return;
  // The three neighbours above, and the one to the left.
  for (int i = 0; i < 4; ++i) {
    const int across = i % 3 - 1, down = i / 3 - 1, other = node + down * arguments.width + across;
    if (unsigned(x + across) >= arguments.width || y + down < 0) continue;
    if (arguments.parents[other] == no_ridge) continue;
    int first = node, second = other;
    while ((first = root_of(arguments.parents, first)) != (second = root_of(arguments.parents, second))) {
      const int later = max(first, second);
      if (atomicCAS(arguments.parents + later, later, min(first, second)) == later) break;
    }
  }
}

KERNEL draw_edges(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  const int node = y * arguments.target.width + x + 1;
  const bool edge = arguments.parents[node] != no_ridge && root_of(arguments.parents, node) == strong;
  arguments.target.store(x, y, with_alpha(grey(edge), 1.0f));
}
