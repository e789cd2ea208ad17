#pragma once
#include "framework/vectors.cuh"

// Replaces each of a thread's values by the sum over the threads before it, in a block of one row.
// The block needs a barrier between two calls.
template <int Threads, typename Value, int Count>
DEVICE void sum_before(Value (&values)[Count]) {
  __shared__ Value warp_sums[Count][Threads / 32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    Value sum = values[i];
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const Value earlier = __shfl_up_sync(~0u, sum, distance);
      if (lane >= distance) sum += earlier;
    }
    if (lane == 31) warp_sums[i][warp] = sum;
    values[i] = sum - values[i];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < Count; ++i) {
#pragma unroll
    for (int earlier = 0; earlier < Threads / 32 - 1; ++earlier)
      if (earlier < warp) values[i] += warp_sums[i][earlier];
  }
}

// Writes the running sums of a row that the block holds as `Run` neighbouring values a thread.
// They may be read once this returns, and until the next call.
template <int Threads, typename Value, int Channels, int Run>
DEVICE void running_sums(const Value (&row)[Channels][Run], Value (&sums)[Channels][Threads * Run]) {
  Value before[Channels] = {};
#pragma unroll
  for (int i = 0; i < Channels * Run; ++i) before[i / Run] += row[i / Run][i % Run];
  sum_before<Threads>(before);
#pragma unroll
  for (int i = 0; i < Channels * Run; ++i)
    sums[i / Run][threadIdx.x * Run + i % Run] = before[i / Run] += row[i / Run][i % Run];
  __syncthreads();
}
