#include "algorithms/bytes.cuh"
#include "algorithms/rows.cuh"

template <int First, int End, typename Body>
DEVICE void unrolled_unless_quick(const Body& body) {
  if constexpr (QUICK_BUILD) for (int i = First; i < End; ++i) body(i);
  else unrolled<First, End>(body);
}

// Both call `finish(row, sum)` for each of the thread's rows, with the weighted sum down its column.
template <typename Arguments, typename Finish>
DEVICE void sum_down_floats(const Arguments& arguments, int x, int top, Finish finish) {
  using Source = decltype(arguments.source);
  constexpr int radius = Arguments::radius, rows = Arguments::run_height;
  float4 column[rows];
  unrolled_unless_quick<-radius, rows + radius>([&](auto source_row) {
    const float4 pixel = weighted<Source>(made_finite<Source>(arguments.source.load(x, row_from(arguments.source, top, source_row))));
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int offset = source_row - row;
      if (offset < -radius || offset > radius) continue;
      const float tap = arguments.taps[offset < 0 ? -offset : offset];
      column[row] = offset == -radius ? pixel * tap : multiply_add(pixel, tap, column[row]);
      if (offset == radius) finish(row, column[row]);
    }
  });
}

// One instruction weighs two rows of bytes by two whole taps. The sums stay below integer_bias.
template <typename Arguments, typename Finish>
DEVICE void sum_down_bytes(const Arguments& arguments, int x, int top, Finish finish) {
  constexpr int radius = Arguments::radius, rows = Arguments::run_height;
  uint3 column[rows];
  unrolled_unless_quick<0, rows / 2 + radius>([&](auto pair) {
    const unsigned upper = arguments.source.read(x, row_from(arguments.source, top, 2 * pair - radius));
    const unsigned lower = arguments.source.read(x, row_from(arguments.source, top, 2 * pair - radius + 1));
    const unsigned red_green = __byte_perm(upper, lower, 0x5140), blue = __byte_perm(upper, lower, 0x6262);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int second = 2 * pair + 1 - row;
      if (second < 0 || second > 2 * radius + 1) continue;
      const unsigned taps = arguments.pairs[second];
      const uint3 sum = second < 2 ? uint3{integer_bias_bits, integer_bias_bits, integer_bias_bits} : column[row];
      column[row] = {weighted_pair(taps, red_green, false, sum.x), weighted_pair(taps, red_green, true, sum.y),
                     weighted_pair(taps, blue, false, sum.z)};
      auto value = [&](unsigned bits) { return fmaf(__uint_as_float(bits), arguments.unit, -integer_bias * arguments.unit); };
      if (second >= 2 * radius) finish(row, float4{value(column[row].x), value(column[row].y), value(column[row].z), 1.0f});
    }
  });
}

// Each thread sums down one column in registers. The block then sums along the rows, four
// neighbouring results to a thread, from shared memory.
KERNEL separable(const Arguments arguments) {
  using Source = decltype(arguments.source);
  constexpr int radius = Arguments::radius, rows = Arguments::run_height, channels = Source::channels;
  __shared__ float4 sums[channels][rows][Arguments::threads / 4];
  const int x = clamp(blockIdx.x * Arguments::columns - radius + threadIdx.x, 0, arguments.source.width - 1);
  auto tap = [&](int offset) { return arguments.taps[offset < 0 ? -offset : offset]; };
  auto keep = [&](int row, float4 sum) {
#pragma unroll
    for (int c = 0; c < channels; ++c) reinterpret_cast<float*>(sums[c][row])[threadIdx.x] = channel(sum, c);
  };
  if constexpr (holds<Source, uchar4>) sum_down_bytes(arguments, x, block_row(arguments) * rows, keep);
  else sum_down_floats(arguments, x, block_row(arguments) * rows, keep);

  auto sum_run = [&](int row, int run, float4 (&results)[channels]) {
#pragma unroll
    for (int c = 0; c < channels; ++c) {
      results[c] = {};
      unrolled_unless_quick<0, (2 * radius + 7) / 4>([&](auto quad) {
        float4 values = sums[c][row][run + quad];
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          const int offset = quad * 4 + i / 4 - radius - i % 4;
          float& result = channel(results[c], i % 4);
          if (offset >= -radius && offset <= radius)
            result = fmaf(channel(values, i / 4), tap(offset), result);
        }
      });
    }
  };
  along_rows<float>(arguments, sums, sum_run, [&](int x, int y, const auto& values) {
    float4 pixels[length_of<decltype(values)>] = {};
#pragma unroll
    for (int i = 0; i < length_of<decltype(values)>; ++i) {
#pragma unroll
      for (int c = 0; c < channels; ++c) channel(pixels[i], c) = values[i][c];
      pixels[i] = from_weighted(arguments.target, completed<channels>(pixels[i]));
    }
    arguments.target.store_run(x, y, pixels);
  });
}
