// As in interpolation.py.
#include "algorithms/tents.cuh"
#include "framework/cubic.cuh"

constexpr int unlike_radius = 4, turns = 2;
constexpr float faint_difference = 0.004f;

struct Candidate {
  float4 mixed;
  float unlike;
};

template <typename Own, typename Other, typename Flow>
__device__ __noinline__ Candidate candidate(const Own own, const Other other, const Flow field, float share, int x, int y) {
  float2 moved = field.at(x, y);
  for (int turn = 0; turn < turns; ++turn) moved = field.at(x - share * moved.x, y - share * moved.y);
  const float2 from = {x - share * moved.x, y - share * moved.y}, to = {x + (1.0f - share) * moved.x, y + (1.0f - share) * moved.y};
  auto read = [](const auto& frame, float2 at) {
    const int left = int(floorf(at.x)) - 1, top = int(floorf(at.y)) - 1;
    return cubic_sum<false>(at, [&](int column, int row) { return sample_weighted(frame, left + column, top + row); });
  };
  const float4 first = read(own, from), difference = read(other, to) - first;
  const float earlier = (field.within(from) + 1e-3f) * (1.0f - share), later = (field.within(to) + 1e-3f) * share;
  const float unlike = (fabsf(difference.x) + fabsf(difference.y) + fabsf(difference.z)) * (1.0f / 3.0f);
  return {first + difference * (later / (earlier + later)), fminf(unlike, 100.0f)};
}

KERNEL interpolate(const Arguments arguments) {
  using Own = Block<Arguments>;
  const Own block(arguments);
  __shared__ float planes[2][Own::height + 2 * unlike_radius][Own::width + 2 * unlike_radius];
  __shared__ float4 mixed[2][Own::height][Own::width];
  block.template fill<unlike_radius>([&](int i, int j, int x, int y) {
    const Candidate both[] = {candidate(arguments.first, arguments.second, arguments.forth, arguments.share, x, y),
                              candidate(arguments.second, arguments.first, arguments.back, 1.0f - arguments.share, x, y)};
    const unsigned column = i - unlike_radius, row = j - unlike_radius;
#pragma unroll
    for (int way = 0; way < 2; ++way) {
      planes[way][j][i] = both[way].unlike;
      if (column < Own::width && row < Own::height) mixed[way][row][column] = both[way].mixed;
    }
  });
  float unlike[2];
  block.template tents<unlike_radius>(planes, unlike);
  if (!inside(arguments.target, block.x, block.y)) return;
  auto weight = [&](int way) { return 1.0f / ((unlike[way] + faint_difference) * (unlike[way] + faint_difference)); };
  const float4 made = mix(mixed[0][threadIdx.y][threadIdx.x], mixed[1][threadIdx.y][threadIdx.x], weight(1) / (weight(0) + weight(1)));
  const float likeness = fminf(arguments.forth.likeness(), arguments.back.likeness());
  store_weighted(arguments.target, block.x, block.y, mix(sample_weighted(arguments.first, block.x, block.y), made, likeness));
}
