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
template <int Threads, typename Value, int Channels, int Run, int Size>
DEVICE void running_sums(const Value (&row)[Channels][Run], Value (&sums)[Channels][Size]) {
  Value before[Channels] = {};
#pragma unroll
  for (int i = 0; i < Channels * Run; ++i) before[i / Run] += row[i / Run][i % Run];
  sum_before<Threads>(before);
#pragma unroll
  for (int i = 0; i < Channels * Run; ++i)
    sums[i / Run][threadIdx.x * Run + i % Run] = before[i / Run] += row[i / Run][i % Run];
  __syncthreads();
}

// A difference of running sums is off by the rounding error of the largest value before it. Past
// this size, as with a map's value for no data, that would show far from the value itself.
constexpr float largest_tame = 256.0f;

// Sums over ranges of a row. A `Guarded` one notices values that are not tame, and then sums
// without subtracting: from the row itself, its groups of 8, their groups of 8, and so on.
template <int Threads, typename Value, int Channels, int Run, bool Guarded>
struct RowSums {
  static constexpr int length = Threads * Run, size = Guarded ? length + length / 32 * 5 : length;
  Value (&cells)[Channels][size];
  bool in_groups;

  DEVICE void take(const Value (&row)[Channels][Run], Value tame) {
    if constexpr (Guarded) {
      bool is_tame = true;
#pragma unroll
      for (int i = 0; i < Channels * Run; ++i) is_tame &= row[i / Run][i % Run] <= tame && row[i / Run][i % Run] >= -tame;
      if ((in_groups = __syncthreads_or(!is_tame))) return group(row);
    }
    running_sums<Threads>(row, cells);
  }

  DEVICE Value between(int channel, int after, int last) const {
    const Value* level = cells[channel];
    if (!Guarded || !in_groups) return level[last] - level[after];
    return from_groups(level, after + 1, last + 1);
  }

  DEVICE void group(const Value (&row)[Channels][Run]) {
#pragma unroll
    for (int i = 0; i < Channels * Run; ++i) cells[i / Run][threadIdx.x * Run + i % Run] = row[i / Run][i % Run];
    __syncthreads();
    for (int start = 0, count = length; count >= 8; start += count, count /= 8) {
      for (int cell = threadIdx.x; cell < Channels * (count / 8); cell += Threads) {
        Value* level = cells[cell % Channels] + start;
        Value sum = 0;
        for (int i = 0; i < 8; ++i) sum += level[cell / Channels * 8 + i];
        level[count + cell / Channels] = sum;
      }
      __syncthreads();
    }
  }

  // Not inlined, since it is rare and would be repeated for every unrolled row.
  static __device__ __noinline__ Value from_groups(const Value* level, int first, int end) {
    Value sum = 0;
    for (int count = length; first < end; level += count, count /= 8, first /= 8, end /= 8) {
      while (first < end && first % 8) sum += level[first++];
      while (first < end && end % 8) sum += level[--end];
    }
    return sum;
  }
};
