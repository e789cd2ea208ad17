// For kernels in which a block of 256 threads works through a histogram. One of 16 bits has 16
// parts, a block for each, whose totals are summed first.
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

// As sum_parts leaves it.
struct PartTotal {
  unsigned count, first;  // the latter is the first count that is not 0
  long long moment;       // of the counts times their bins
};

// A thread's neighbouring bins, with each count up to a limit.
template <int Levels>
struct OwnBins {
  static constexpr int parts = Levels == 256 ? 1 : 16, length = Levels / parts / 256;
  unsigned counts[length];
  int place, bin;  // of the first: among all histograms' bins, and in its own
  PartTotal own = {};

  DEVICE OwnBins(const unsigned* all, unsigned limit = ~0u) : place((blockIdx.x * 256 + threadIdx.x) * length), bin(place % Levels) {
    if constexpr (length == 1) counts[0] = all[place];
#pragma unroll
    for (int i = 0; i < length / 4; ++i) {
      const uint4 quad = reinterpret_cast<const uint4*>(all + place)[i];
      memcpy(counts + 4 * i, &quad, sizeof quad);
    }
#pragma unroll
    for (int i = 0; i < length; ++i) {
      const unsigned count = counts[i] = min(counts[i], limit);
      own = {own.count + count, own.first ? own.first : count, own.moment + (long long)count * (bin + i)};
    }
  }

  // Of one member of the totals: over the bins before this thread's, and over all.
  template <typename Value>
  DEVICE Sums<Value> sums(const PartTotal* totals, Value PartTotal::*member) const {
    Sums<Value> result = block_sums(own.*member);
#pragma unroll
    for (int part = 0; parts > 1 && part < parts; ++part) {
      const Value total = totals[blockIdx.x / parts * parts + part].*member;
      result = {result.before + (part < blockIdx.x % parts ? total : 0), (part ? result.total : 0) + total};
    }
    return result;
  }

  // The first count in the block that is not 0, or 0.
  DEVICE unsigned first_count(unsigned count_before) const {
    __shared__ unsigned first;
    if (threadIdx.x == 0) first = 0;
    __syncthreads();
    if (own.first && !count_before) first = own.first;
    __syncthreads();
    return first;
  }
};

DEVICE float3 finite_colour(float3 colour) {
  return each(colour, [](float value) { return made_finite(value); });
}
