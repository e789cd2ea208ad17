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

// Each thread owns a stretch of neighbouring bins.
template <int Levels, typename Function>
DEVICE void for_own_bins(Function function) {
  for (int i = 0; i < Levels / 256; ++i) function(int(threadIdx.x) * (Levels / 256) + i);
}

template <int Levels, typename Function>
DEVICE auto sums_over_bins(Function value_of) {
  decltype(value_of(0)) own = 0;
  for_own_bins<Levels>([&](int bin) { own += value_of(bin); });
  return block_sums(own);
}

DEVICE float3 finite_colour(float3 colour) {
  return each(colour, [](float value) { return made_finite(value); });
}
