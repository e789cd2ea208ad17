#include "algorithms/ranks.cuh"

// Slides a thread's window down a plane of bytes, starting with its top left at `corner`. For each
// row it reports the median's byte, and the median's rank among the window's copies of that byte.
template <typename Report>
DEVICE void slide(const unsigned char* corner, int pitch, int radius, int rows, Report report) {
  // A column for each thread, so no two share a bank. A word counts bytes b and b + 128.
  __shared__ unsigned counts[128][32];
  const int side = 2 * radius + 1, middle = side * side / 2;
  auto word = [&](int byte) { return &counts[byte & 127][threadIdx.x]; };
  auto count = [&](int byte) { return int(byte < 128 ? *word(byte) & 65535 : *word(byte) >> 16); };
  for (int byte = 0; byte < 128; ++byte) *word(byte) = 0;

  int median = 0, below = 0;
  // An atomic add needs no wait for the count, which a plain one would read first.
  auto change = [&](int byte, int by) {
    atomicAdd(word(byte), byte < 128 ? by : by * 65536);
    if (byte < median) below += by;
  };
  const unsigned char* entering = corner;
  for (int row = 0; row < side; ++row, entering += pitch) {
#pragma unroll 8
    for (int i = 0; i < side; ++i) change(__ldg(entering + i), 1);
  }
  for (int row = 0;; corner += pitch, entering += pitch) {
    while (below > middle) below -= count(--median);
    while (below + count(median) <= middle) below += count(median++);
    report(row, median, middle - below);
    if (++row == rows) return;
#pragma unroll 8
    for (int i = 0; i < side; ++i) {
      change(__ldg(entering + i), 1);
      change(__ldg(corner + i), -1);
    }
  }
}

// Grey is filtered once and written three times.
template <int Colours, typename Element, typename Target>
DEVICE void store_channel(const Target& target, int x, int y, int colour, Element value) {
  Element* pixel = reinterpret_cast<Element*>(target.at(x, y));
  pixel[colour] = value;
  if (Colours == 1) pixel[1] = pixel[2] = value;
}

KERNEL split_bytes(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(arguments, x, y)) return;
    const unsigned pixel = sample_at_depth<uchar4>(arguments.source, x - arguments.radius, y - arguments.radius);
#pragma unroll
    for (int c = 0; c < Arguments::colours; ++c)
      arguments.planes[((long long)c * arguments.height + y) * arguments.width + x] = pixel >> 8 * c;
  }
}

KERNEL slide_bytes(const Arguments arguments) {
  const int colour = blockIdx.x % Arguments::colours, x = blockIdx.x / Arguments::colours * 32 + threadIdx.x;
  const int top = block_row(arguments) * arguments.rows;
  if (x >= arguments.target.width) return;
  slide(arguments.planes + ((long long)colour * arguments.height + top) * arguments.width + x,
        arguments.width, arguments.radius, min(arguments.rows, arguments.target.height - top),
        [&](int row, unsigned char byte, int) {
          store_channel<Arguments::colours>(arguments.target, x, top + row, colour, byte);
        });
}

// A key is a value above its row and column in the tile. A row of blocks serves one plane.
using Key = unsigned long long;
constexpr int tile_side = 256, tile_area = tile_side * tile_side;

struct Plane {
  int left, top, colour;  // where its results go

  template <typename Arguments>
  DEVICE Plane(const Arguments& arguments) {
    const int plane = arguments.first + blockIdx.y, tile = plane / Arguments::colours;
    const int step = tile_side - 2 * arguments.radius;
    left = tile % arguments.across * step, top = tile / arguments.across * step;
    colour = plane % Arguments::colours;
  }
};

KERNEL load_keys(const Arguments arguments) {
  const Plane plane(arguments);
  const int place = blockIdx.x * tile_side + threadIdx.x;
  float4 pixel = sample(arguments.source, plane.left + threadIdx.x - arguments.radius,
                        plane.top + blockIdx.x - arguments.radius);
  const float value = plane.colour == 0 ? pixel.x : plane.colour == 1 ? pixel.y : pixel.z;
  const Key rank = sizeof(typename Arguments::Depth) == sizeof(float4) ? ordered_bits(value) : to_level<65535>(value);
  arguments.keys[blockIdx.y * tile_area + place] = rank << 32 | place;
}

// One comparison of a bitonic sort. `base` is where `keys` starts in its plane.
DEVICE void order_pair(Key* keys, int base, int pair, int length, int distance) {
  const int low = 2 * pair - (pair & (distance - 1));
  const Key first = keys[low], second = keys[low + distance];
  if ((first > second) == !((base + low) & length)) keys[low] = second, keys[low + distance] = first;
}

// The comparisons whose pairs lie within one block's stretch.
KERNEL sort_near(const Arguments arguments) {
  constexpr int count = Arguments::threads * Arguments::run_width;
  __shared__ Key keys[count];
  const int base = blockIdx.x * count;
  Key* stretch = arguments.keys + blockIdx.y * tile_area + base;
  for (int i = threadIdx.x; i < count; i += Arguments::threads) keys[i] = stretch[i];
  for (int length = arguments.shortest; length <= arguments.longest; length *= 2) {
    for (int distance = min(length, count) / 2; distance > 0; distance /= 2) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < Arguments::run_width / 2; ++i)
        order_pair(keys, base, i * Arguments::threads + threadIdx.x, length, distance);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += Arguments::threads) stretch[i] = keys[i];
}

KERNEL sort_far(const Arguments arguments) {
  order_pair(arguments.keys + blockIdx.y * tile_area, 0, blockIdx.x * Arguments::threads + threadIdx.x,
             arguments.length, arguments.distance);
}

KERNEL rank_bytes(const Arguments arguments) {
  const int start = blockIdx.y * tile_area, byte = blockIdx.x;
  arguments.planes[start + arguments.keys[start + byte * 256 + threadIdx.x] % tile_area] = byte;
}

KERNEL slide_ranks(const Arguments arguments) {
  const Plane plane(arguments);
  const int radius = arguments.radius, step = tile_side - 2 * radius, start = blockIdx.y * tile_area;
  const int column = blockIdx.x * 32 + threadIdx.x, x = plane.left + column;
  if (column >= step || x >= arguments.target.width) return;
  slide(arguments.planes + start + column, tile_side, radius, min(step, arguments.target.height - plane.top),
        [&](int row, int byte, int rank) {
          const Key* candidate = arguments.keys + start + byte * 256;
          auto in_window = [&](unsigned place) {
            return (place & 255) - column <= 2u * radius && (place >> 8 & 255) - row <= 2u * radius;
          };
          // Eight at a time, so that the reads overlap.
          for (;; candidate += 8) {
            int held = 0;
#pragma unroll
            for (int i = 0; i < 8; ++i) held += in_window(__ldg(candidate + i));
            if (held > rank) break;
            rank -= held;
          }
          while ((rank -= in_window(__ldg(candidate))) >= 0) ++candidate;
          const unsigned value = __ldg(candidate) >> 32;
          auto store = [&](auto element) {
            store_channel<Arguments::colours>(arguments.target, x, plane.top + row, plane.colour, element);
          };
          if constexpr (sizeof(typename Arguments::Depth) == sizeof(float4)) store(from_ordered_bits(value));
          else store((unsigned short)value);
        });
}
