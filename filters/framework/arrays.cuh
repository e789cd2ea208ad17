// Callers' arrays, which kernels read and write where they lie.
#pragma once
#include "framework/storage.cuh"

// The samples of one pixel, or of a run in one plane, as the words that hold four of them.
template <typename Depth>
struct Four;
// A sample that still lies in its word, so that moving it costs no instruction of its own.
struct SampleInWord {
  unsigned word = 0;
  int byte = 0;
};
template <>
struct Four<uchar4> {
  using Sample = unsigned char;
  using Vector = unsigned;
  using Value = SampleInWord;
  static DEVICE Value at(Vector four, int index) { return {four, index}; }
  static DEVICE Sample sample(Value value) { return value.word >> 8 * value.byte; }
  static DEVICE Vector of(Value a, Value b, Value c, Value d) {
    auto pair = [](Value low, Value high) { return __byte_perm(low.word, high.word, 0x40 + low.byte + 16 * high.byte); };
    return __byte_perm(pair(a, b), pair(c, d), 0x5410);
  }
};
template <>
struct Four<ushort4> {
  using Sample = unsigned short;
  using Vector = uint2;
  using Value = SampleInWord;
  static DEVICE Value at(Vector four, int index) { return {index < 2 ? four.x : four.y, index % 2 * 2}; }
  static DEVICE Sample sample(Value value) { return value.word >> 8 * value.byte; }
  static DEVICE Vector of(Value a, Value b, Value c, Value d) {
    auto pair = [](Value low, Value high) { return __byte_perm(low.word, high.word, 0x5410 + 0x11 * low.byte + 0x1100 * high.byte); };
    return {pair(a, b), pair(c, d)};
  }
};
template <>
struct Four<float4> {
  using Sample = float;
  using Vector = float4;
  using Value = float;
  static DEVICE Value at(Vector four, int index) { return channel(four, index); }
  static DEVICE Sample sample(Value value) { return value; }
  static DEVICE Vector of(Value a, Value b, Value c, Value d) { return {a, b, c, d}; }
};

// `Count` samples a pixel, side by side or plane after plane, and blue first if `Reversed`.
// `HasRuns` says that the width is a multiple of four.
template <typename Depth, int Count, bool Planar, bool Reversed, bool HasRuns>
struct Samples;
template <typename Depth, int Count, bool Planar, bool Reversed, bool HasRuns>
struct Format<Samples<Depth, Count, Planar, Reversed, HasRuns>> : Format<Depth> {};

template <typename Depth, int Count, bool Planar, bool Reversed, bool HasRuns>
struct Storage<Samples<Depth, Count, Planar, Reversed, HasRuns>> {
  using Quad = Four<Depth>;
  using Word = typename Quad::Vector;
  using Value = typename Quad::Value;
  using Sample = typename Quad::Sample;
  static constexpr int pixel_bytes = Count * sizeof(Sample), step = Planar ? 1 : Count;

  Sample* samples;
  int width, height;

  // The channel of the sample at this place in a pixel, and so also the reverse.
  static DEVICE int channel_at(int place) { return Count == 2 ? 3 * place : Reversed && place < 3 ? 2 - place : place; }
  static DEVICE Word word_of(const Value (&own)[Count]) {
    auto colour = [&](int c) { return own[Count < 3 ? 0 : channel_at(c)]; };
    if constexpr (Count == 1 && sizeof(Word) == 4) return __byte_perm(own[0].word, 0, 0x1111 * own[0].byte);
    return Quad::of(colour(0), colour(1), colour(2), own[Count % 2 ? 0 : Count - 1]);
  }

  // The first of a pixel's samples, or of a run's vectors of four, and each further one.
  template <typename Unit>
  DEVICE Unit* unit(int x, int y, int index) const {
    Sample* first = samples + (unsigned long long)unsigned(y * width + x) * step;
    if (Planar) return reinterpret_cast<Unit*>(first + (unsigned long long)unsigned(width * height) * index);
    return reinterpret_cast<Unit*>(first) + index;
  }

  DEVICE Word read(int x, int y) const {
    Value own[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) own[i] = Value{__ldg(unit<Sample>(x, y, i))};
    return word_of(own);
  }
  DEVICE void write(int x, int y, Word word) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) *unit<Sample>(x, y, i) = Quad::sample(Quad::at(word, channel_at(i)));
  }

  // Also outside, where it repeats the edge, as for RgbBytes.
  DEVICE bool has_run(int) const { return HasRuns; }
  DEVICE void read_run(int x, int y, Word (&run)[4]) const {
    Value own[4][Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const Word four = __ldg(unit<Word>(clamp(x, 0, width - 4), y, i));
#pragma unroll
      for (int k = 0; k < 4; ++k) (Planar ? own[k][i] : own[(4 * i + k) / Count][(4 * i + k) % Count]) = Quad::at(four, k);
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) run[k] = word_of(own[k]);
    const Word edge = x < 0 ? run[0] : run[3];
#pragma unroll
    for (int k = 0; k < 4; ++k) run[k] = unsigned(x) < unsigned(width) ? run[k] : edge;
  }
  DEVICE void write_run(int x, int y, const Word (&run)[4]) const {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      auto value = [&](int k) { return Quad::at(run[Planar ? k : (4 * i + k) / Count], channel_at(Planar ? i : (4 * i + k) % Count)); };
      __stwb(unit<Word>(x, y, i), Quad::of(value(0), value(1), value(2), value(3)));
    }
  }
};

// Floats that are taken to be finite, which spares a search. If one is not, `found` says so, and
// the result is thrown away.
template <typename Stored>
struct Watched;
template <typename Stored>
struct Format<Watched<Stored>> : Format<Stored> {};

template <typename Stored>
struct Storage<Watched<Stored>> : Storage<Stored> {
  unsigned* found;

  // A sum is finite only if its terms are.
  static DEVICE float sum_of(float4 word) {
    constexpr int count = Storage<Stored>::pixel_bytes / sizeof(float);
    const float colour = count < 3 ? word.x : word.x + word.y + word.z;
    return count % 2 ? colour : colour + word.w;
  }
  DEVICE void watch(float sum) const {
    if (!is_finite(sum)) *found = 1;
  }
  DEVICE float4 read(int x, int y) const {
    const float4 word = Storage<Stored>::read(x, y);
    return watch(sum_of(word)), word;
  }
  DEVICE void read_run(int x, int y, float4 (&run)[4]) const {
    Storage<Stored>::read_run(x, y, run);
    watch(sum_of(run[0]) + sum_of(run[1]) + sum_of(run[2]) + sum_of(run[3]));
  }
};
