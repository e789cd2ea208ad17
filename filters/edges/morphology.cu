#include "algorithms/ranks.cuh"
#include "algorithms/rows.cuh"

template <typename Members>
struct Remainder : Finisher<Members, Remainder<Members>> {
  DEVICE float4 finish(int x, int y, float4 part) const {
    using Depth = typename Members::Depth;
    return Format<Depth>::unpack(sample_at_depth<Depth>(this->whole, x, y)) - part;
  }
};

template <typename Arguments>
DEVICE unsigned pick(unsigned a, unsigned b) {
  using Order = Ranks<typename Arguments::Depth>;
  return Arguments::least ? Order::lesser(a, b) : Order::greater(a, b);
}

// Van Herk's method: cut the values into stretches one window long. A window is then the end of
// one stretch and the start of the next. The compiler drops the parts that no window uses.
template <typename Arguments, int Length, int Count>
DEVICE void window_extremes(const unsigned (&values)[Length], unsigned (&extremes)[Count]) {
  constexpr int side = 2 * Arguments::radius + 1;
  unsigned from_start[Length], to_end[Length];
#pragma unroll
  for (int i = 0; i < Length; ++i) {
    const int back = Length - 1 - i;
    from_start[i] = i % side ? pick<Arguments>(from_start[i - 1], values[i]) : values[i];
    to_end[back] = i && (back + 1) % side ? pick<Arguments>(to_end[back + 1], values[back]) : values[back];
  }
#pragma unroll
  for (int i = 0; i < Count; ++i)
    extremes[i] = i % side ? pick<Arguments>(to_end[i], from_start[i + side - 1]) : to_end[i];
}

// Down each thread's column in registers, then along the rows from shared memory.
KERNEL extreme_of_square(const Arguments arguments) {
  using Depth = typename Arguments::Depth;
  constexpr int radius = Arguments::radius, rows = Arguments::run_height, words = Ranks<Depth>::count;
  constexpr int quads = (2 * radius + 7) / 4;
  __shared__ uint4 columns[words][rows][Arguments::threads / 4];
  const int left = blockIdx.x * Arguments::columns, top = block_row(arguments) * rows;

  unsigned values[words][rows + 2 * radius];
#pragma unroll
  for (int row = 0; row < rows + 2 * radius; ++row) {
    const auto ranks = sample_ranks<Depth>(arguments.source, left - radius + threadIdx.x, top - radius + row);
#pragma unroll
    for (int word = 0; word < words; ++word) values[word][row] = ranks.words[word];
  }
#pragma unroll
  for (int word = 0; word < words; ++word) {
    unsigned extremes[rows];
    window_extremes<Arguments>(values[word], extremes);
#pragma unroll
    for (int row = 0; row < rows; ++row)
      reinterpret_cast<unsigned*>(columns[word][row])[threadIdx.x] = extremes[row];
  }

  auto pick_run = [&](int row, int run, uint4 (&results)[words]) {
#pragma unroll
    for (int word = 0; word < words; ++word) {
      unsigned along[quads * 4], extremes[4];
#pragma unroll
      for (int i = 0; i < quads; ++i) {
        const uint4 quad = columns[word][row][run + i];
        along[4 * i] = quad.x, along[4 * i + 1] = quad.y, along[4 * i + 2] = quad.z, along[4 * i + 3] = quad.w;
      }
      window_extremes<Arguments>(along, extremes);
      results[word] = {extremes[0], extremes[1], extremes[2], extremes[3]};
    }
  };
  along_rows<unsigned>(arguments, columns, pick_run, [&](int x, int y, const auto& found) {
    Ranks<Depth> results[length_of<decltype(found)>];
#pragma unroll
    for (int i = 0; i < length_of<decltype(found)> * words; ++i)
      results[i / words].words[i % words] = found[i / words][i % words];
    store_ranks(arguments.target, x, y, results);
  });
}

// Widens the squares along one axis: extremes may overlap, so a tap for each square's width will do.
KERNEL extreme_of_taps(const Arguments arguments) {
  using Depth = typename Arguments::Depth;
  constexpr int rows = Arguments::run_height;
  const int2 here = thread_position(arguments);
  if (here.x >= arguments.target.width) return;
  auto tap = [&](int row, int offset) {
    return sample_ranks<Depth>(arguments.source, here.x + !Arguments::down * offset,
                               here.y + row + Arguments::down * offset);
  };
  Ranks<Depth> results[rows][1];
#pragma unroll
  for (int row = 0; row < rows; ++row) results[row][0] = tap(row, arguments.reach);
  for (int offset = -arguments.reach; offset < arguments.reach; offset += arguments.spacing) {
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const auto ranks = tap(row, offset);
#pragma unroll
      for (int word = 0; word < Ranks<Depth>::count; ++word)
        results[row][0].words[word] = pick<Arguments>(results[row][0].words[word], ranks.words[word]);
    }
  }
#pragma unroll
  for (int row = 0; row < rows; ++row)
    if (here.y + row < arguments.target.height) store_ranks(arguments.target, here.x, here.y + row, results[row]);
}
