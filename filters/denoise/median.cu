// Small medians by selection networks, which templates lay out and the compiler prunes.
// Neighbouring results in a column share the sorting of their common rows.
#include "algorithms/ranks.cuh"

template <int Count>
struct Sorted {
  unsigned at[Count ? Count : 1];

  template <int First, int Length, int Step = 1>
  DEVICE Sorted<Length> part() const {
    Sorted<Length> result = {};
#pragma unroll
    for (int i = 0; i < Length; ++i) result.at[i] = at[First + i * Step];
    return result;
  }
};

// Batcher's odd-even merge.
template <typename Order, int A, int B>
DEVICE Sorted<A + B> merged(const Sorted<A>& a, const Sorted<B>& b) {
  if constexpr (A == 0) return b;
  else if constexpr (B == 0) return a;
  else if constexpr (A + B == 2) return {{Order::lesser(a.at[0], b.at[0]), Order::greater(a.at[0], b.at[0])}};
  else {
    constexpr int odds = A / 2 + B / 2, evens = A + B - odds;
    const auto even = merged<Order>(a.template part<0, A - A / 2, 2>(), b.template part<0, B - B / 2, 2>());
    const auto odd = merged<Order>(a.template part<1, A / 2, 2>(), b.template part<1, B / 2, 2>());
    Sorted<A + B> result;
    result.at[0] = even.at[0];
    result.at[A + B - 1] = evens == odds ? odd.at[odds - 1] : even.at[evens - 1];
#pragma unroll
    for (int i = 0; i < (A + B - 1) / 2; ++i) {
      result.at[2 * i + 1] = Order::lesser(odd.at[i], even.at[i + 1]);
      result.at[2 * i + 2] = Order::greater(odd.at[i], even.at[i + 1]);
    }
    return result;
  }
}

template <typename Order, int Count, int Length>
DEVICE Sorted<Count * Length> all_merged(const Sorted<Length>* lists) {
  if constexpr (Count == 1) return *lists;
  else return merged<Order>(all_merged<Order, Count / 2>(lists),
                            all_merged<Order, Count - Count / 2>(lists + Count / 2));
}

// `common` comes from the rows that all of `Count` windows hold; the median has `Rank` among it
// and the rows still to come. Values that can no longer be the median are dropped at each halving.
template <typename Order, int Count, int Rank, int Size, int Side>
DEVICE void select_medians(const Sorted<Size>& common, const Sorted<Side>* rows, unsigned* medians) {
  constexpr int to_come = (Count - 1) * Side, half = Count / 2;
  constexpr int first = Rank > to_come ? Rank - to_come : 0, last = Rank < Size ? Rank : Size - 1;
  const auto kept = common.template part<first, last - first + 1>();
  if constexpr (Count == 1) {
    *medians = kept.at[0];
  } else {
    select_medians<Order, half, Rank - first>(
        merged<Order>(kept, all_merged<Order, half>(rows + half - 1)), rows, medians);
    select_medians<Order, half, Rank - first>(
        merged<Order>(kept, all_merged<Order, half>(rows + Side)), rows + half, medians + half);
  }
}

KERNEL median_by_network(const Arguments arguments) {
  using Depth = typename Arguments::Depth;
  using Order = Ranks<Depth>;
  constexpr int radius = Arguments::radius, side = 2 * radius + 1, rows = Arguments::run_height;
  constexpr int group = radius < 2 ? radius + 1 : rows;
  constexpr int width = Arguments::block_width + 2 * radius;
  constexpr int height = Arguments::block_height * rows + 2 * radius;
  __shared__ unsigned tile[Order::count][height * width];
  const int left = blockIdx.x * Arguments::block_width - radius;
  const int top = block_row(arguments) * Arguments::block_height * rows - radius;

#pragma unroll
  for (int start = 0; start < width * height; start += Arguments::threads) {
    const int i = min(start + threadIdx.y * Arguments::block_width + threadIdx.x, width * height);
    const Order ranks = sample_ranks<Depth>(arguments.source, left + i % width, top + i / width);
#pragma unroll
    for (int word = 0; word < Order::count; ++word)
      if (i < width * height) tile[word][i] = ranks.words[word];
  }
  __syncthreads();

  Order results[rows][1];
#pragma unroll
  for (int word = 0; word < Order::count; ++word) {
#if QUICK_BUILD
    // The networks take over a second to compile, so this sorts the lesser half by insertion.
    for (int row = 0; row < rows; ++row) {
      unsigned least[side * side / 2 + 1];
      unrolled<0, side * side / 2 + 1>([&](int rank) { least[rank] = ~0u; });
      for (int i = 0; i < side * side; ++i) {
        unsigned value = tile[word][(threadIdx.y * rows + row + i / side) * width + threadIdx.x + i % side];
        unrolled<0, side * side / 2 + 1>([&](int rank) {
          const unsigned held = least[rank];
          least[rank] = Order::lesser(held, value), value = Order::greater(held, value);
        });
      }
      results[row][0].words[word] = least[side * side / 2];
    }
#else
    Sorted<side> sorted[rows + 2 * radius];
#pragma unroll
    for (int row = 0; row < rows + 2 * radius; ++row) {
      Sorted<1> values[side];
#pragma unroll
      for (int i = 0; i < side; ++i)
        values[i].at[0] = tile[word][(threadIdx.y * rows + row) * width + threadIdx.x + i];
      sorted[row] = all_merged<Order, side>(values);
    }
    unsigned medians[rows];
#pragma unroll
    for (int row = 0; row < rows; row += group)
      select_medians<Order, group, side * side / 2>(
          all_merged<Order, side - group + 1>(sorted + row + group - 1), sorted + row, medians + row);
#pragma unroll
    for (int row = 0; row < rows; ++row) results[row][0].words[word] = medians[row];
#endif
  }

  const auto [x, y] = thread_position(arguments);
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (inside(arguments.target, x, y + row)) store_ranks(arguments.target, x, y + row, results[row]);
}
