// Colours at the source's depth, as unsigned words that order as the values do. Integer channels
// sit two to a word, so one instruction compares both.
#pragma once
#include "framework/pixels.cuh"

DEVICE unsigned ordered_bits(float value) {
  const unsigned bits = __float_as_uint(value);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}
DEVICE float from_ordered_bits(unsigned bits) {
  return __uint_as_float(bits >> 31 ? bits & 0x7fffffffu : ~bits);
}

struct PairOrder {
  static constexpr int count = 2;
  static DEVICE unsigned lesser(unsigned a, unsigned b) { return __vminu2(a, b); }
  static DEVICE unsigned greater(unsigned a, unsigned b) { return __vmaxu2(a, b); }
};

template <typename Depth>
struct Ranks;

template <>
struct Ranks<uchar4> : PairOrder {
  unsigned words[2];
  // The byte that counts is the high one of each half, so the low one needs no clearing.
  static DEVICE Ranks of(unsigned pixel) { return {{}, {pixel, pixel << 8}}; }
  DEVICE unsigned stored() const { return __byte_perm(words[0], words[1], 0x3715); }
};

template <>
struct Ranks<ushort4> : PairOrder {
  unsigned words[2];
  static DEVICE Ranks of(uint2 pixel) { return {{}, {pixel.x, pixel.y}}; }
  DEVICE uint2 stored() const { return {words[0], words[1]}; }
};

template <>
struct Ranks<float4> {
  static constexpr int count = 3;
  unsigned words[3];
  static DEVICE unsigned lesser(unsigned a, unsigned b) { return min(a, b); }
  static DEVICE unsigned greater(unsigned a, unsigned b) { return max(a, b); }
  static DEVICE Ranks of(float4 pixel) {
    return {{ordered_bits(pixel.x), ordered_bits(pixel.y), ordered_bits(pixel.z)}};
  }
  DEVICE float4 stored() const {
    return {from_ordered_bits(words[0]), from_ordered_bits(words[1]), from_ordered_bits(words[2]), 1.0f};
  }
};

// Whether a picture's words are opaque pixels of this depth, and so need no conversion.
template <typename Picture, typename Depth>
constexpr bool holds = false;
template <typename Depth, bool Raw>
constexpr bool holds<Pixels<Depth, 3, Raw>, Depth> = Pixels<Depth, 3, Raw>::finite;

template <typename Depth, typename Source>
DEVICE typename Format<Depth>::Word sample_at_depth(const Source& source, int x, int y) {
  x = clamp(x, 0, source.width - 1), y = clamp(y, 0, source.height - 1);
  if constexpr (holds<Source, Depth>) return __ldg(source.at(x, y));
  // Rounding to an integer already makes a value finite.
  else if constexpr (sizeof(Depth) < sizeof(float4)) return Format<Depth>::pack(source.load(x, y));
  else return Format<Depth>::pack(sample(source, x, y));
}

template <typename Depth, typename Source>
DEVICE Ranks<Depth> sample_ranks(const Source& source, int x, int y) {
  return Ranks<Depth>::of(sample_at_depth<Depth>(source, x, y));
}

template <typename Target, typename Depth, int Length>
DEVICE void store_ranks(const Target& target, int x, int y, const Ranks<Depth> (&ranks)[Length]) {
  if constexpr (holds<Target, Depth> && sizeof(Depth) < sizeof(float4)) {
    typename Target::Word words[Length];
#pragma unroll
    for (int i = 0; i < Length; ++i) words[i] = Format<Depth>::opaque(ranks[i].stored());
    target.store_words(x, y, words);
  } else {
    float4 pixels[Length];
#pragma unroll
    for (int i = 0; i < Length; ++i) pixels[i] = Format<Depth>::unpack(ranks[i].stored());
    target.store_run(x, y, pixels);
  }
}
