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

// Comparing runs at half rate, so some bytes are ordered by arithmetic, on units that would idle.
template <typename Order>
DEVICE void order_pair(unsigned a, unsigned b, bool by_arithmetic, unsigned* ordered) {
  if (by_arithmetic && Order::has_halves && has_quick_halves) {
    const unsigned excess = halves_excess(a, b);
    ordered[0] = halves_difference(a, excess), ordered[1] = halves_sum(b, excess);
  } else {
    ordered[0] = Order::lesser(a, b), ordered[1] = Order::greater(a, b);
  }
}

// Batcher's odd-even merge.
template <typename Order, int A, int B>
DEVICE Sorted<A + B> merged(const Sorted<A>& a, const Sorted<B>& b) {
  if constexpr (A == 0) return b;
  else if constexpr (B == 0) return a;
  else if constexpr (A + B == 2) {
    Sorted<2> result;
    order_pair<Order>(a.at[0], b.at[0], true, result.at);
    return result;
  } else {
    constexpr int odds = A / 2 + B / 2, evens = A + B - odds;
    const auto even = merged<Order>(a.template part<0, A - A / 2, 2>(), b.template part<0, B - B / 2, 2>());
    const auto odd = merged<Order>(a.template part<1, A / 2, 2>(), b.template part<1, B / 2, 2>());
    Sorted<A + B> result;
    result.at[0] = even.at[0];
    result.at[A + B - 1] = evens == odds ? odd.at[odds - 1] : even.at[evens - 1];
#pragma unroll
    for (int i = 0; i < (A + B - 1) / 2; ++i) order_pair<Order>(odd.at[i], even.at[i + 1], false, result.at + 2 * i + 1);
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

// The medians of `Rows` windows one below the other, the first with its top left at `corner`.
template <typename Order, int Radius, int Pitch, int Rows>
DEVICE void column_of_medians(const unsigned* corner, unsigned (&medians)[Rows]) {
  constexpr int side = 2 * Radius + 1, middle = side * side / 2, group = Radius < 2 ? Radius + 1 : 4;
#if QUICK_BUILD
  // The networks take over a second to compile, so this sorts the lesser half by insertion.
  for (int row = 0; row < Rows; ++row) {
    unsigned least[middle + 1];
    unrolled<0, middle + 1>([&](int rank) { least[rank] = Order::has_halves ? 0x00ff00ffu : ~0u; });
    for (int i = 0; i < side * side; ++i) {
      unsigned value = corner[(row + i / side) * Pitch + i % side];
      unrolled<0, middle + 1>([&](int rank) {
        const unsigned held = least[rank];
        least[rank] = Order::lesser(held, value), value = Order::greater(held, value);
      });
    }
    medians[row] = least[middle];
  }
#else
  Sorted<side> sorted[Rows + 2 * Radius];
#pragma unroll
  for (int row = 0; row < Rows + 2 * Radius; ++row) {
    Sorted<1> values[side];
#pragma unroll
    for (int i = 0; i < side; ++i) values[i].at[0] = corner[row * Pitch + i];
    sorted[row] = all_merged<Order, side>(values);
  }
#pragma unroll
  for (int row = 0; row < Rows; row += group)
    select_medians<Order, group, middle>(all_merged<Order, side - group + 1>(sorted + row + group - 1), sorted + row, medians + row);
#endif
}

// A cell of the tile holds two pixels that lie 32 apart. Where ranks take one word and a half,
// the two share their last word. Grey needs only that word, or else the first of each pixel.
KERNEL median_by_network(const Arguments arguments) {
  using Depth = typename Arguments::Depth;
  using Order = Ranks<Depth>;
  using Word = typename Format<Depth>::Word;
  constexpr int radius = Arguments::radius, rows = Arguments::run_height, tall = Arguments::block_height * rows;
  constexpr bool shares = Order::count == 2;
  constexpr bool is_grey = decltype(arguments.source)::channels == 1;
  constexpr int planes = is_grey ? 2 - shares : 2 * Order::count - shares, margin = 4, pitch = 32 + 2 * margin;
  constexpr int cells = (tall + 2 * radius) * pitch, length = Arguments::narrow ? 4 : 1;
  alignas(16) __shared__ unsigned tile[planes][cells];
  const int left = blockIdx.x * 64, top = block_row(arguments) * tall, thread = threadIdx.y * 32 + threadIdx.x;

#pragma unroll
  for (int start = 0; start < cells; start += 4 * Arguments::threads) {
    const int cell = start + 4 * thread;
    if (cell >= cells) break;
    Word runs[2][4];
#pragma unroll
    for (int half = 0; half < 2; ++half)
      sample_run_at_depth<Depth>(arguments.source, left - margin + cell % pitch + 32 * half, top - radius + cell / pitch, runs[half]);
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
      auto word = [&](int i) {
        const unsigned own = Order::of(runs[plane % 2][i]).words[plane / 2];
        return shares && plane == planes - 1 ? Order::of(runs[0][i]).words[1] + Order::of(runs[1][i]).words[1] * 65536 : own;
      };
      *reinterpret_cast<uint4*>(tile[plane] + cell) = {word(0), word(1), word(2), word(3)};
    }
  }
  __syncthreads();

#pragma unroll 1
  for (int plane = 0; plane < planes; ++plane) {
    unsigned medians[rows];
    column_of_medians<Order, radius, pitch>(tile[plane] + threadIdx.y * rows * pitch + threadIdx.x + margin - radius, medians);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < rows; ++row) tile[plane][(threadIdx.y * rows + row) * 32 + threadIdx.x] = medians[row];
  }
  __syncthreads();

  for (int cell = thread * length; cell < tall * 32; cell += Arguments::threads * length) {
    Word runs[2][length];
#pragma unroll
    for (int i = 0; i < 2 * length; ++i) {
      const int half = i / length, own = cell + i % length;
      auto word_at = [&](int word) {
        return shares && word ? tile[planes - 1][own] >> 16 * half & 65535 : tile[2 * word + half][own];
      };
      Order ranks = grey_ranks<Depth>(word_at(is_grey && shares));
#pragma unroll
      for (int word = 0; word < Order::count * !is_grey; ++word) ranks.words[word] = word_at(word);
      runs[half][i % length] = ranks.stored();
    }
#pragma unroll
    for (int half = 0; half < 2; ++half)
      if (const int x = left + cell % 32 + 32 * half, y = top + cell / 32; inside(arguments.target, x, y))
        store_at_depth<Depth>(arguments.target, x, y, runs[half]);
  }
}
