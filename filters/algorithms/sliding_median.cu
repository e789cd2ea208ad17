#include "algorithms/ranks.cuh"
#include "algorithms/scan.cuh"

// Each thread's count of each byte. A lane has its own bank, and a word counts neighbouring bytes.
template <int Threads>
struct Histogram {
  static constexpr unsigned per_word = Threads / 32, bits = 32 / per_word, words = 256 / per_word;
  char* column;

  DEVICE Histogram() {
    __shared__ unsigned counts[per_word][words][32];
    for (int i = 0; i < words; ++i) counts[threadIdx.x / 32][i][threadIdx.x % 32] = 0;
    column = reinterpret_cast<char*>(counts[threadIdx.x / 32][0] + threadIdx.x % 32);
  }
  // For one of a word's bytes. An atomic add needs no wait for the count, unlike a plain one.
  DEVICE void change(unsigned bytes, int index, unsigned by) const {
    const unsigned offset = scaled_byte(bytes & (256 - per_word) * 0x01010101u, index, 128 / per_word);
    atomicAdd(reinterpret_cast<unsigned*>(column + offset), by << (scaled_byte(bytes, index, bits) & 31));
  }
  DEVICE int operator[](unsigned byte) const {
    return *reinterpret_cast<const unsigned*>(column + byte / per_word * 128) >> (byte * bits & 31) & (1 << bits) - 1;
  }
};

// Slides a thread's window down a plane of bytes, starting in its first row and at `column`. For
// each row it reports the median's byte, the median's rank among the window's copies of that byte,
// and their count. Rows are whole words, and one word past the window is read.
template <int Threads, typename Report>
DEVICE void slide(const Histogram<Threads>& counts, const unsigned char* plane, int pitch, int column, int radius,
                  int rows, Report report) {
  const int side = 2 * radius + 1, middle = side * side / 2, whole_words = side / 4;
  const unsigned* leaving = reinterpret_cast<const unsigned*>(plane) + column / 4;
  const unsigned* entering = leaving;
  const unsigned aligning = 0x3210 + 0x1111 * (column % 4), unused = radius % 2 ? 0xff000000u : 0xffffff00u;
  int median = 0, below = 0;

  // A byte below the median is one nearer to the level under it, and any other is one further.
  auto change_row = [&](const unsigned* words, int by) {
    const unsigned level = max(median, 1) * 0x01010101u;
    unsigned from_level = 4 * whole_words + 4, from_under = 0, held = __ldg(words), next = __ldg(words + 1);
    auto measure = [&](unsigned bytes) {
      from_level = sum_of_differences(bytes, level, from_level);
      from_under = sum_of_differences(bytes, level - 0x01010101u, from_under);
    };
#pragma unroll 4
    for (int word = 0; word < whole_words; ++word) {
      const unsigned bytes = __byte_perm(held, next, aligning);
      held = next, next = __ldg(words + word + 2);
      measure(bytes);
#pragma unroll
      for (int i = 0; i < 4; ++i) counts.change(bytes, i, by);
    }
    const unsigned bytes = __byte_perm(held, next, aligning) | unused;
    measure(bytes);
    counts.change(bytes, 0, by);
    if (radius % 2) counts.change(bytes, 1, by), counts.change(bytes, 2, by);
    if (median) below += by * int((from_level - from_under) / 2);
  };

  for (int row = 1 - side; row < rows; ++row, entering += pitch / 4) {
    if (row > 0) change_row(leaving, -1), leaving += pitch / 4;
    change_row(entering, 1);
    if (row < 0) continue;
    while (below > middle) below -= counts[--median];
    int own;
    for (; below + (own = counts[median]) <= middle; ++median) below += own;
    report(row, median, middle - below, own);
  }
}

// Grey is filtered once and written three times.
template <int Colours, typename Element, typename Target>
DEVICE void store_channel(const Target& target, int x, int y, int colour, Element value) {
  Element* pixel = reinterpret_cast<Element*>(target.at(x, y));
  pixel[colour] = value;
  if (Colours == 1) pixel[1] = pixel[2] = value;
}

// The planes have a border of `margin`, which is the radius rounded up to whole runs.
KERNEL split_bytes(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(arguments, x, y)) return;
    unsigned run[4];
    sample_run_at_depth<uchar4>(arguments.source, x - arguments.margin, y - arguments.radius, run);
#pragma unroll
    for (int c = 0; c < Arguments::colours; ++c) {
      const unsigned bytes = __byte_perm(__byte_perm(run[0], run[1], 0x40 + 0x11 * c), __byte_perm(run[2], run[3], 0x40 + 0x11 * c), 0x5410);
      *reinterpret_cast<unsigned*>(arguments.planes + ((long long)c * arguments.height + y) * arguments.width + x) = bytes;
    }
  }
}

KERNEL slide_bytes(const Arguments arguments) {
  const Histogram<Arguments::threads> counts;
  const int colour = blockIdx.x % Arguments::colours, top = block_row(arguments) * arguments.rows;
  const int x = blockIdx.x / Arguments::colours * Arguments::threads + threadIdx.x;
  if (x >= arguments.target.width) return;
  slide(counts, arguments.planes + ((long long)colour * arguments.height + top) * arguments.width, arguments.width,
        x + arguments.margin - arguments.radius, arguments.radius, min(arguments.rows, arguments.target.height - top),
        [&](int row, unsigned char byte, int, int) {
          store_channel<Arguments::colours>(arguments.target, x, top + row, colour, byte);
        });
}

// A place is a row above a column, in one colour of one tile. A row of blocks serves such a plane.
using Place = unsigned short;
constexpr int tile_side = 256, tile_area = tile_side * tile_side;

template <typename Arguments>
struct Plane {
  static constexpr int digits = sizeof(typename Arguments::Depth) / 4;
  const Arguments& arguments;
  int left, top, colour;  // where its results go
  int columns, rows;      // how many there are
  unsigned char* bytes;   // the high byte of each place's rank, and after those each digit of its value
  Place* places;          // in the order of their values, and after those a spare set

  DEVICE Plane(const Arguments& arguments) : arguments(arguments) {
    const int plane = arguments.first + block_row(arguments), tile = plane / Arguments::colours;
    const int step = tile_side - 2 * arguments.radius;
    left = tile % arguments.across * step, top = tile / arguments.across * step;
    columns = min(step, arguments.source.width - left), rows = min(step, arguments.source.height - top);
    colour = plane % Arguments::colours;
    bytes = arguments.bytes + block_row(arguments) * (1 + digits) * tile_area;
    places = arguments.places + block_row(arguments) * 2 * tile_area;
  }

  // Once the places are sorted, the spare set is free for these.
  DEVICE unsigned short& search(int row, int column) const { return places[tile_area + row * tile_side + column]; }

  DEVICE unsigned value(int place) const {
    const float4 pixel = sample(arguments.source, left + place % tile_side - arguments.radius, top + place / tile_side - arguments.radius);
    const float own = colour == 0 ? pixel.x : colour == 1 ? pixel.y : pixel.z;
    return digits == 4 ? ordered_bits(own) : to_level<65535>(own);
  }
};

// How many copies of a lane's byte its warp has met before. `counts` keeps track of them.
DEVICE unsigned earlier_copies(unsigned byte, unsigned (&counts)[256]) {
  unsigned alike = ~0u, start = 0;
#pragma unroll
  for (int bit = 1; bit < 256; bit *= 2) alike &= __ballot_sync(~0u, byte & bit) ^ (byte & bit ? 0 : ~0u);
  const int earlier = __popc(alike & (1u << threadIdx.x % 32) - 1);
  if (!earlier) start = atomicAdd(counts + byte, __popc(alike));
  return __shfl_sync(~0u, start, __ffs(alike) - 1) + earlier;
}

// A radix sort of one plane by one block, from the lowest digit up. Each chunk is first put in order
// in shared memory, because scattered writes are slow.
KERNEL sort_places(const Arguments arguments) {
  constexpr int threads = Arguments::threads, warps = threads / 32, at_once = 8, digits = Plane<Arguments>::digits;
  __shared__ unsigned totals[digits][256], counts[warps][256], chunk[threads * at_once], moves[256];
  const Plane<Arguments> plane(arguments);
  const int thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
  const bool has_byte = thread < 256;
  for (int i = thread; i < digits * 256; i += threads) totals[i / 256][i % 256] = 0;
  __syncthreads();
#pragma unroll 4
  for (int place = thread; place < tile_area; place += threads) {
    const unsigned value = plane.value(place);
#pragma unroll
    for (int digit = 0; digit < digits; ++digit) {
      const unsigned char byte = plane.bytes[(1 + digit) * tile_area + place] = value >> 8 * digit;
      atomicAdd(&totals[digit][byte], 1u);
    }
  }

#pragma unroll 1
  for (int digit = 0; digit < digits; ++digit) {
    const unsigned char* bytes = plane.bytes + (1 + digit) * tile_area;
    const Place* given = plane.places + digit % 2 * tile_area;
    Place* sorted = plane.places + (1 - digit % 2) * tile_area;
    __syncthreads();
    unsigned next[1] = {has_byte ? totals[digit][thread] : 0};
    sum_before<threads>(next);
    for (int first = warp * 32 * at_once + lane; first < tile_area; first += threads * at_once) {
      unsigned items[at_once], earlier[at_once];  // an item is a byte above its place
#pragma unroll
      for (int i = 0; i < at_once; ++i) items[i] = digit ? given[first + 32 * i] : first + 32 * i;
#pragma unroll
      for (int i = 0; i < at_once; ++i) items[i] |= bytes[items[i]] << 16;
#pragma unroll
      for (int i = 0; i < 8; ++i) counts[warp][32 * i + lane] = 0;
      __syncwarp();
#pragma unroll
      for (int i = 0; i < at_once; ++i) earlier[i] = earlier_copies(items[i] >> 16, counts[warp]);
      __syncthreads();

      unsigned start[1] = {};
      for (int i = 0; i < warps && has_byte; ++i) start[0] += counts[i][thread];
      sum_before<threads>(start);
      if (has_byte) moves[thread] = next[0] - start[0];
      for (int i = 0; i < warps && has_byte; ++i) {
        const unsigned count = counts[i][thread];
        counts[i][thread] = start[0], start[0] += count, next[0] += count;
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < at_once; ++i) chunk[counts[warp][items[i] >> 16] + earlier[i]] = items[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        const unsigned slot = i * threads + thread, item = chunk[slot], rank = moves[item >> 16] + slot;
        sorted[rank] = item;
        if (digit == digits - 1) plane.bytes[Place(item)] = rank >> 8;
      }
    }
  }
}

// For each result, where to search among the ranks: their high byte, above a bit for starting at
// the far end, above how many of the window's places to pass. The search starts at the nearer end.
KERNEL slide_ranks(const Arguments arguments) {
  const Histogram<Arguments::threads> counts;
  const Plane<Arguments> plane(arguments);
  const int column = blockIdx.x * Arguments::threads + threadIdx.x;
  if (column >= plane.columns) return;
  slide(counts, plane.bytes, tile_side, column, arguments.radius, plane.rows, [&](int row, int byte, int rank, int count) {
    plane.search(row, column) = byte << 8 | (2 * rank >= count ? 128 + count - 1 - rank : rank);
  });
}

// Apart from the sliding, whose histograms leave room for too few warps to hide these loads.
// A block takes a square of results, which have most of their candidates in common.
KERNEL find_medians(const Arguments arguments) {
  constexpr int side = Arguments::side;
  const Plane<Arguments> plane(arguments);
  const int column = blockIdx.x % arguments.squares * side + threadIdx.x % side;
  const int row = blockIdx.x / arguments.squares * side + threadIdx.x / side;
  if (column >= plane.columns || row >= plane.rows) return;
  const int radius = arguments.radius, search = plane.search(row, column);
  const unsigned centre = ((row + radius) * tile_side + column + radius) * 0x00010001u;
  // Of four places, a byte each, whose top bit says that it lies in the window.
  auto in_window = [&](unsigned first, unsigned second) {
    auto far = [&](unsigned pair) {
      const unsigned apart = __vabsdiffu4(pair, centre);
      return (apart & 0x7f7f7f7fu) + (127 - radius) * 0x01010101u | apart;
    };
    return ~(__byte_perm(far(first), far(second), 0x6420) | __byte_perm(far(first), far(second), 0x7531)) & 0x80808080u;
  };
  const bool is_backward = search & 128;
  const Place* candidates = plane.places + (search & 0xff00) + 224 * is_backward;
  int rank = search & 127;
  unsigned held;
  // A bit for each of 32 places: bit 8 * i + j stands for place 4 * j + i.
  for (;; candidates += is_backward ? -32 : 32, rank -= __popc(held)) {
    held = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint4 eight = __ldg(reinterpret_cast<const uint4*>(candidates) + i);
      held |= in_window(eight.x, eight.y) >> 7 - 2 * i | in_window(eight.z, eight.w) >> 6 - 2 * i;
    }
    if (__popc(held) > rank) break;
  }
  if (is_backward) rank = __popc(held) - 1 - rank;
  for (; __popc(held & 0x01010101u) <= rank; held >>= 1, candidates += 4) rank -= __popc(held & 0x01010101u);
  for (; (rank -= held & 1) >= 0; held >>= 8) ++candidates;
  const unsigned value = plane.value(__ldg(candidates));
  auto store = [&](auto element) {
    store_channel<Arguments::colours>(arguments.target, plane.left + column, plane.top + row, plane.colour, element);
  };
  if constexpr (Plane<Arguments>::digits == 4) store(from_ordered_bits(value));
  else store((unsigned short)value);
}
