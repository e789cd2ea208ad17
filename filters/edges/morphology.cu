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
  constexpr int radius = Arguments::radius, rows = Arguments::run_height;
  constexpr bool is_grey = decltype(arguments.source)::channels == 1;
  constexpr int words = is_grey ? 1 : Ranks<Depth>::count;
  constexpr int quads = (2 * radius + 7) / 4;
  __shared__ uint4 columns[words][rows][Arguments::threads / 4];
  const int left = blockIdx.x * Arguments::columns, top = block_row(arguments) * rows;

  const int x = clamp(left - radius + threadIdx.x, 0, arguments.source.width - 1);
  unsigned values[words][rows + 2 * radius];
#pragma unroll
  for (int row = 0; row < rows + 2 * radius; ++row) {
    const auto ranks = Ranks<Depth>::of(read_at_depth<Depth>(arguments.source, x, row_from(arguments.source, top, row - radius)));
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
    typename Format<Depth>::Word run[length_of<decltype(found)>];
#pragma unroll
    for (int i = 0; i < length_of<decltype(found)>; ++i) {
      Ranks<Depth> ranks;
#pragma unroll
      for (int word = 0; word < words; ++word) ranks.words[word] = found[i][word];
      run[i] = (is_grey ? grey_ranks<Depth>(found[i][0]) : ranks).stored();
    }
    store_at_depth<Depth>(arguments.target, x, y, run);
  });
}

// Extremes down the columns, written transposed, so that a second pass serves the rows. A thread's
// windows are taller than its 32 rows, so they all share their middle.
KERNEL extreme_of_columns(const Arguments arguments) {
  using Depth = typename Arguments::Depth;
  using Word = typename Format<Depth>::Word;
  constexpr int rows = 32, length = Arguments::narrow ? 4 : 1;
  __shared__ Word tiles[Arguments::block_height][32][rows + 1];
  auto& tile = tiles[threadIdx.y];
  const auto& source = arguments.source;
  const int radius = arguments.radius, left = blockIdx.x * 32, top = thread_position(arguments).y;
  if (top >= source.height) return;
  const int x = min(left + int(threadIdx.x), source.width - 1), last = source.height - 1;
  auto read = [&](int y) { return Ranks<Depth>::of(read_at_depth<Depth>(source, x, y)); };
  auto joined = [](Ranks<Depth> a, const Ranks<Depth>& b) {
#pragma unroll
    for (int word = 0; word < Ranks<Depth>::count; ++word) a.words[word] = pick<Arguments>(a.words[word], b.words[word]);
    return a;
  };

  const int first_shared = clamp(top + rows - 1 - radius, 0, last), last_shared = min(top + radius, last);
  Ranks<Depth> above[rows], below = read(last_shared);
#pragma unroll 8
  for (int y = first_shared; y < last_shared; ++y) below = joined(below, read(y));
  above[rows - 1] = below;
#pragma unroll
  for (int row = rows - 2; row >= 0; --row) above[row] = joined(above[row + 1], read(clamp(top + row - radius, 0, last)));
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    if (row) below = joined(below, read(min(last_shared + row, last)));
    const Ranks<Depth> found = joined(above[row], below);
    tile[threadIdx.x][row] = (decltype(arguments.source)::channels == 1 ? grey_ranks<Depth>(found.words[0]) : found).stored();
  }
  __syncwarp();

#pragma unroll 4
  for (int item = threadIdx.x * length; item < 32 * rows; item += 32 * length) {
    Word run[length];
#pragma unroll
    for (int i = 0; i < length; ++i) run[i] = tile[item / rows][item % rows + i];
    if (inside(arguments.target, top + item % rows, left + item / rows))
      store_at_depth<Depth>(arguments.target, top + item % rows, left + item / rows, run);
  }
}
