// Colours at the source's depth, as unsigned words that order as the values do. Where the card can
// compare both halves of a word at once, integer channels sit two to a word.
#pragma once
#include "algorithms/bytes.cuh"
#include "framework/pixels.cuh"

DEVICE unsigned ordered_bits(float value) {
  const unsigned bits = __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}
DEVICE float from_ordered_bits(unsigned bits) {
  return __uint_as_float(bits >> 31 ? bits & 0x7fffffffu : ~bits);
}

template <typename Depth>
struct Ranks;

template <>
struct Ranks<uchar4> {
  static constexpr bool has_halves = true;
  static constexpr int count = 2;
  unsigned words[count];

  // One instruction from sm_80 on, and two on sm_70 and sm_75.
  static DEVICE unsigned lesser(unsigned a, unsigned b) {
    if constexpr (ARCHITECTURE >= 900 || !has_quick_halves) return __vminu2(a, b);
    else if constexpr (ARCHITECTURE >= 800) return halves_lesser(a, b);
    else return halves_difference(a, halves_excess(a, b));
  }
  static DEVICE unsigned greater(unsigned a, unsigned b) {
    if constexpr (ARCHITECTURE >= 900 || !has_quick_halves) return __vmaxu2(a, b);
    else if constexpr (ARCHITECTURE >= 800) return halves_greater(a, b);
    else return halves_sum(b, halves_excess(a, b));
  }
  static DEVICE Ranks of(unsigned pixel) { return {{pixel & 0x00ff00ffu, __byte_perm(pixel, 0, 0x4441)}}; }
  DEVICE unsigned stored() const { return words[0] + words[1] * 256; }
};

template <>
struct Ranks<ushort4> {
  // Before sm_90 no instruction compares two 16-bit integers.
  static constexpr bool is_paired = ARCHITECTURE >= 900, has_halves = false;
  static constexpr int count = is_paired ? 2 : 3;
  unsigned words[count];

  static DEVICE unsigned lesser(unsigned a, unsigned b) { return is_paired ? __vminu2(a, b) : min(a, b); }
  static DEVICE unsigned greater(unsigned a, unsigned b) { return is_paired ? __vmaxu2(a, b) : max(a, b); }
  static DEVICE Ranks of(uint2 pixel) {
    Ranks ranks = {{is_paired ? pixel.x : pixel.x & 65535, pixel.y & 65535}};
    if (!is_paired) ranks.words[count - 1] = pixel.x >> 16;
    return ranks;
  }
  DEVICE uint2 stored() const { return {is_paired ? words[0] : words[0] | words[count - 1] << 16, words[1]}; }
};

template <>
struct Ranks<float4> {
  static constexpr bool has_halves = false;
  static constexpr int count = 3;
  unsigned words[count];

  static DEVICE unsigned lesser(unsigned a, unsigned b) { return min(a, b); }
  static DEVICE unsigned greater(unsigned a, unsigned b) { return max(a, b); }
  static DEVICE Ranks of(float4 pixel) {
    return {{ordered_bits(pixel.x), ordered_bits(pixel.y), ordered_bits(pixel.z)}};
  }
  DEVICE float4 stored() const {
    return {from_ordered_bits(words[0]), from_ordered_bits(words[1]), from_ordered_bits(words[2]), 1.0f};
  }
};

// From the first word alone, or from the lower half of one that holds two channels.
template <typename Depth>
DEVICE Ranks<Depth> grey_ranks(unsigned word) {
  Ranks<Depth> ranks;
  const unsigned value = Ranks<Depth>::count == 2 ? word & 65535 : word;
#pragma unroll
  for (int i = 0; i < Ranks<Depth>::count; ++i) ranks.words[i] = Ranks<Depth>::count == 2 && i == 0 ? value * 65537 : value;
  return ranks;
}

template <typename Depth, typename Source>
DEVICE typename Format<Depth>::Word read_at_depth(const Source& source, int x, int y) {
  if constexpr (holds<Source, Depth>) return source.read(x, y);
  // Rounding to an integer already makes a value finite.
  else if constexpr (sizeof(Depth) < sizeof(float4)) return Format<Depth>::pack(source.load(x, y));
  else return made_finite<Source>(source.load(x, y));
}

template <typename Depth, typename Source>
DEVICE typename Format<Depth>::Word sample_at_depth(const Source& source, int x, int y) {
  return read_at_depth<Depth>(source, clamp(x, 0, source.width - 1), clamp(y, 0, source.height - 1));
}

template <typename Depth, typename Source, int Length>
DEVICE void sample_run_at_depth(const Source& source, int x, int y, typename Format<Depth>::Word (&run)[Length]) {
  if constexpr (holds<Source, Depth>) {
    source.load_words(x, clamp(y, 0, source.height - 1), run);
  } else {
    float4 pixels[Length];
    sample_run(source, x, y, pixels);
#pragma unroll
    for (int i = 0; i < Length; ++i) run[i] = Format<Depth>::pack(pixels[i]);
  }
}

template <typename Depth, typename Target, int Length>
DEVICE void store_at_depth(const Target& target, int x, int y, typename Format<Depth>::Word (&run)[Length]) {
  if constexpr (holds<Target, Depth> && sizeof(Depth) < sizeof(float4)) {
#pragma unroll
    for (int i = 0; i < Length; ++i) run[i] = Target::pixel_bytes == 3 ? run[i] : Format<Depth>::opaque(run[i]);
    target.store_words(x, y, run);
  } else {
    float4 pixels[Length];
#pragma unroll
    for (int i = 0; i < Length; ++i) pixels[i] = Format<Depth>::unpack(run[i]);
    target.store_run(x, y, pixels);
  }
}
