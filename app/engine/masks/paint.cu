#include "framework/planes.cuh"

struct Segment {
  float2 first, chord, toward;

  DEVICE float squared_distance(float2 point) const {
    const float x = point.x - first.x, y = point.y - first.y;
    const float along = __saturatef(x * toward.x + y * toward.y);
    const float aside = x - along * chord.x, below = y - along * chord.y;
    return aside * aside + below * below;
  }
};

// From a point to the next of its stroke, or to itself where the stroke ends.
template <typename Arguments>
DEVICE Segment segment_at(const Arguments& arguments, int index) {
  const float2 first = __ldg(arguments.points + index);
  const bool goes_on = __ldg(arguments.owners + index) == __ldg(arguments.owners + index + 1);
  const float2 last = __ldg(arguments.points + index + goes_on);
  const float2 chord = {last.x - first.x, last.y - first.y};
  const float scale = __fdividef(1.0f, fmaxf(chord.x * chord.x + chord.y * chord.y, 1e-30f));
  return {first, chord, {chord.x * scale, chord.y * scale}};
}

// Each thread tests one segment against the block's tile, and all then visit those that reach it.
KERNEL paint_strokes(const Arguments arguments) {
  constexpr int rows = Arguments::run_height, threads = Arguments::threads;
  constexpr int side = Arguments::block_width;
  static_assert(side == Arguments::block_height * rows);
  __shared__ unsigned reaching[threads / 32];
  const int2 position = thread_position(arguments);
  const int thread = threadIdx.y * side + threadIdx.x;
  auto mapped = [&](float column, float row) {
    const auto [x, y] = arguments.warps(column, row);
    return float2{arguments.map[0] + x * arguments.map[2] + y * arguments.map[4],
                  arguments.map[1] + x * arguments.map[3] + y * arguments.map[5]};
  };
  const float2 centre = mapped((blockIdx.x + 0.5f) * side, (block_row(arguments) + 0.5f) * side);
  float extent = 0.0f;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float2 corner = mapped(float(blockIdx.x + i % 2) * side, float(block_row(arguments) + i / 2) * side);
    extent = fmaxf(extent, fabsf(corner.x - centre.x) + fabsf(corner.y - centre.y));
  }

  float values[rows], nearest[rows];
  float2 points[rows];
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const int x = position.x, y = position.y + row;
    const bool is_known = arguments.before && inside(arguments.target, x, y);
    values[row] = is_known ? __ldg(arguments.before + (long long)y * arguments.target.width + x) : 0.0f;
    nearest[row] = largest_square;
    points[row] = mapped(x + 0.5f, y + 0.5f);
  }

  int stroke = -1;
  auto end_stroke = [&] {
    if (stroke < 0) return;
    const float4 pen = __ldg(arguments.pens + stroke);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      values[row] = mix(values[row], pen.w, pen.z * eased((pen.x - fast_sqrt(nearest[row])) * pen.y));
      nearest[row] = largest_square;
    }
  };

  for (int batch = 0; batch < arguments.count; batch += threads) {
    bool reaches = batch + thread < arguments.count;
    if (reaches) {
      const float4 pen = __ldg(arguments.pens + __ldg(arguments.owners + batch + thread));
      const float reach = pen.x + extent;
      reaches = segment_at(arguments, batch + thread).squared_distance(centre) <= reach * reach;
    }
    if (!__syncthreads_or(reaches)) continue;
    if (thread < threads / 32) reaching[thread] = 0;
    __syncthreads();
    if (reaches) atomicAdd(reaching + thread / 32, 1u << thread % 32);
    __syncthreads();
    for (int word = 0; word < threads / 32; ++word) {
      for (unsigned bits = reaching[word]; bits; bits &= bits - 1) {
        const int index = batch + 32 * word + __popc(~bits & (bits - 1));
        if (const int owner = __ldg(arguments.owners + index); owner != stroke) end_stroke(), stroke = owner;
        const Segment segment = segment_at(arguments, index);
#pragma unroll
        for (int row = 0; row < rows; ++row) nearest[row] = fminf(nearest[row], segment.squared_distance(points[row]));
      }
    }
  }
  end_stroke();

#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (inside(arguments.target, position.x, position.y + row))
      arguments.target.store(position.x, position.y + row, opaque_grey(values[row]));
}
