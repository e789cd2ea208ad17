// The membrane is a weighted mean of the differences between picture and patch along the rim.
// For a disc the weight is 1 / distance², which makes the mean Poisson's integral. Along a stroke
// that would reach too far, so there it is multiplied by the larger of 1 / (1 + fading · distance²)
// and the cosine to the rim's normal. Far away this gives mean value coordinates.
// Where an edge crosses the rim but not the patch's, the difference is far from the usual one. It
// then counts for little, or it would smear into the spot.
#include "algorithms/no_data.cuh"

constexpr int tile_side = 16;
constexpr int rounds = 6;
constexpr float least_weight = 1e-20f, least_spread = 2e-3f, tolerance = 8.0f;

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

DEVICE float4 warp_sum(float4 value) {
#pragma unroll
  for (int i = 0; i < 4; ++i)
    for (int by = 16; by; by /= 2) channel(value, i) += __shfl_down_sync(~0u, channel(value, i), by);
  return value;
}

// A block takes a section of a rim. It writes each pixel's weighted difference, and the total of each group.
KERNEL compare_rims(const Arguments arguments) {
  constexpr int warps = Arguments::block_height;
  const int section = arguments.first_section + block_row(arguments), thread = threadIdx.y * 32 + threadIdx.x;
  const int first_group = arguments.sections[section], end_group = arguments.sections[section + 1];
  const Span rim = arguments.spans[first_group];
  const int first = rim.first + thread, end = arguments.spans[end_group - 1].end;
  __shared__ float4 parts[warps];
  auto block_mean = [&](float4 sum) {
    sum = warp_sum(sum);
    __syncthreads();
    if (threadIdx.x == 0) parts[threadIdx.y] = sum;
    __syncthreads();
    sum = {};
    for (const float4& part : parts) sum = sum + part;
    return colour_of(sum) * (1.0f / fmaxf(sum.w, least_weight));
  };
  auto square = [](float3 colour) { return fminf(dot(colour, colour) / 3.0f, largest_square); };

  float4 brightness = {};
  for (int i = first; i < end; i += 32 * warps) {
    const float4 place = __ldg(arguments.rim + i);
    const int x = int(place.x), y = int(place.y);
    const float4 below = counted(sample(arguments.picture, x, y), arguments.heeds_alpha);
    const float4 above = counted(sample(arguments.picture, x + rim.offset_x, y + rim.offset_y), arguments.heeds_alpha);
    const float length = 1.0f / fmaxf(fmaxf(fabsf(place.z), fabsf(place.w)), 0.70710678f);
    const float weight = length * below.w * above.w;
    arguments.differences[i] = with_alpha(colour_of(below - above), weight);
    brightness = brightness + with_alpha(grey(square(colour_of(below)) * weight), weight);
  }

  // As `_agreement` in cpu.py.
  const float least = block_mean(brightness).x * least_spread + least_weight;
  float3 usual = {};
  float spread = largest_square;
  auto excess = [&](float4 difference, float3 from) { return square(colour_of(difference) - from); };
  auto mean = [&](auto value) {
    float4 sum = {};
    for (int i = first; i < end; i += 32 * warps) {
      const float4 difference = arguments.differences[i];
      const float share = 1.0f / (1.0f + excess(difference, usual) / spread), weight = difference.w * share * share;
      sum = sum + with_alpha(value(difference) * weight, weight);
    }
    return block_mean(sum);
  };
  for (int round = 0; round < rounds; ++round) {
    const float3 next = mean([](float4 difference) { return colour_of(difference); });
    spread = 2.0f * mean([&](float4 difference) { return grey(excess(difference, next)); }).x + least;
    usual = next;
  }

  for (int group = first_group + threadIdx.y; group < end_group; group += warps) {
    const Span span = arguments.spans[group];
    float4 total = {};
    for (int i = span.first + threadIdx.x; i < span.end; i += 32) {
      const float4 difference = arguments.differences[i];
      const float share = 1.0f / fmaxf(excess(difference, usual) / (tolerance * spread), 1.0f), weight = difference.w * share * share;
      total = total + (arguments.differences[i] = with_alpha(colour_of(difference) * weight, weight));
    }
    total = warp_sum(total);
    if (threadIdx.x == 0) arguments.totals[group] = total;
  }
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
