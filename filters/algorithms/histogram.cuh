// For kernels in which a block of 256 threads works through one histogram.
#pragma once
#include "framework/pixels.cuh"
#include "algorithms/scan.cuh"

template <typename Value>
struct Sums {
  Value before, total;
};

// The sum of a value over the threads before this one, and over all.
template <typename Value>
DEVICE Sums<Value> block_sums(Value own) {
  __shared__ Value total;
  Value before[1] = {own};
  __syncthreads();
  sum_before<256>(before);
  if (threadIdx.x == 255) total = before[0] + own;
  __syncthreads();
  return {before[0], total};
}

// Each thread owns a stretch of neighbouring bins. `function(bin, count)` may change the count,
// which then goes to `results`.
template <int Levels, typename Function>
DEVICE void for_own_bins(const unsigned* counts, Function function, unsigned* results = nullptr) {
  constexpr int own = Levels / 256;
  if constexpr (own == 1) {
    unsigned count = counts[threadIdx.x];
    function(int(threadIdx.x), count);
    if (results) results[threadIdx.x] = count;
    return;
  }
  // Many at a time, since the threads' reads do not coalesce.
  const uint4* quads = reinterpret_cast<const uint4*>(counts + threadIdx.x * own);
  for (int first = 0; first < own / 4; first += 8) {
    uint4 held[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) held[i] = quads[first + i];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int bin = threadIdx.x * own + 4 * (first + i);
      function(bin, held[i].x), function(bin + 1, held[i].y), function(bin + 2, held[i].z), function(bin + 3, held[i].w);
      if (results) reinterpret_cast<uint4*>(results + threadIdx.x * own)[first + i] = held[i];
    }
  }
}

template <int Levels, typename Function>
DEVICE auto sums_over_bins(const unsigned* counts, Function value_of) {
  decltype(value_of(0, 0u)) own = 0;
  for_own_bins<Levels>(counts, [&](int bin, unsigned count) { own += value_of(bin, count); });
  return block_sums(own);
}

DEVICE float3 finite_colour(float3 colour) {
  return each(colour, [](float value) { return made_finite(value); });
}
