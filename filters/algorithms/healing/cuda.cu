// The membrane is a weighted mean of the differences between picture and patch along the rim.
// For a disc the weight is 1 / distance², which makes the mean Poisson's integral. Along a stroke
// that would reach too far, so there it is multiplied by the larger of 1 / (1 + fading · distance²)
// and the cosine to the rim's normal. Far away this gives mean value coordinates.
#include "algorithms/no_data.cuh"

constexpr int tile_side = 16;
constexpr float least_weight = 1e-20f;

// The rows of the tables that cuda.py makes.
struct Tile {
  int x, y, offset_x, offset_y, first_group, end_group;
};
struct Span {
  int first, end, offset_x, offset_y;
};

// Finite colour, with how much it counts in place of alpha.
DEVICE float4 counted(float4 finite_pixel, bool heeds_alpha) {
  if (is_no_data(finite_pixel)) return {};
  return with_alpha(colour_of(finite_pixel), heeds_alpha ? __saturatef(finite_pixel.w) : 1.0f);
}

// A warp takes a group of the rim. It writes each pixel's weighted difference, and their total.
KERNEL compare_rims(const Arguments arguments) {
  const int group = arguments.first_group + thread_position(arguments).y;
  if (group >= arguments.end_group) return;
  const Span span = arguments.spans[group];
  float4 total = {};
  for (int i = span.first + threadIdx.x; i < span.end; i += 32) {
    const float4 place = __ldg(arguments.rim + i);
    const int x = int(place.x), y = int(place.y);
    const float4 below = counted(sample(arguments.picture, x, y), arguments.heeds_alpha);
    const float4 above = counted(sample(arguments.picture, x + span.offset_x, y + span.offset_y),
                                 arguments.heeds_alpha);
    const float length = 1.0f / fmaxf(fmaxf(fabsf(place.z), fabsf(place.w)), 0.70710678f);
    const float weight = length * below.w * above.w;
    const float4 difference = with_alpha(colour_of(below - above) * weight, weight);
    arguments.differences[i] = difference;
    total = total + difference;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
    for (int by = 16; by; by /= 2) channel(total, i) += __shfl_down_sync(~0u, channel(total, i), by);
  if (threadIdx.x == 0) arguments.totals[group] = total;
}

template <typename Arguments>
DEVICE float3 membrane_at(const Arguments& arguments, const Tile& tile, float fading) {
  const float x = tile.x + int(threadIdx.x), y = tile.y + int(threadIdx.y);
  float4 sum = {};
  auto add = [&](float4 place, float4 difference) {
    const float across = place.x - x, down = place.y - y;
    const float square = fmaf(across, across, down * down), inverse = rsqrtf(square);
    const float cosine = fmaf(across, place.z, down * place.w) * inverse;
    const float facing = fmaxf(cosine, __fdividef(1.0f, fmaf(square, fading, 1.0f)));
    sum = multiply_add(difference, facing * inverse * inverse, sum);
  };
  for (int group = tile.first_group; group < tile.end_group; ++group) {
    const float4 place = __ldg(arguments.groups + group);
    const float across = place.x - (tile.x + (tile_side - 1) / 2.0f);
    const float down = place.y - (tile.y + (tile_side - 1) / 2.0f);
    if (across * across + down * down < arguments.near * arguments.near) {
      const Span span = arguments.spans[group];
      for (int i = span.first; i < span.end; ++i)
        add(__ldg(arguments.rim + i), __ldg(arguments.differences + i));
    } else {
      add(place, __ldg(arguments.totals + group));
    }
  }
  return colour_of(sum) * (1.0f / fmaxf(sum.w, least_weight));
}

DEVICE long long place_in_tiles(int tile) {
  return ((long long)tile * tile_side + threadIdx.y) * tile_side + threadIdx.x;
}

// A block takes a tile. Its result waits in `healed`, because other blocks still read the picture.
KERNEL heal_tiles(const Arguments arguments) {
  const int number = arguments.first_tile + block_row(arguments);
  const Tile tile = arguments.tiles[number];
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (!inside(arguments.picture, x, y)) return;
  float4 pixel = arguments.picture.load(x, y);
  const float4 given = sample(arguments.picture, x, y);
  const float4 below = counted(given, arguments.heeds_alpha);
  const float4 above = counted(sample(arguments.picture, x + tile.offset_x, y + tile.offset_y),
                               arguments.heeds_alpha);
  // A patch that is less opaque than the spot has that much less to give.
  const float share = fminf(above.w / fmaxf(below.w, least_alpha), 1.0f);
  float weight = __ldg(arguments.coverage + place_in_tiles(number)) * share;
  if (weight > 0.0f) {
    if (is_no_data(given)) weight = 1.0f;
    const float3 membrane = membrane_at(arguments, tile, __ldg(arguments.fading + number));
    const float3 healed = colour_of(above) + membrane;
    pixel = with_alpha(colour_of(below) * (1.0f - weight) + healed * weight, pixel.w);
  }
  arguments.healed[place_in_tiles(block_row(arguments))] = pixel;
}

KERNEL paste_tiles(const Arguments arguments) {
  const Tile tile = arguments.tiles[arguments.first_tile + block_row(arguments)];
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (inside(arguments.picture, x, y))
    arguments.picture.store(x, y, __ldg(arguments.healed + place_in_tiles(block_row(arguments))));
}
