// How pixels are stored. A Format turns a pixel's word into float4, with its range mapped to 0…1.
// A Storage finds words in memory, alone or as a run of four that starts at a multiple of four.
#pragma once
#include "framework/vectors.cuh"

// Adding 2^23 puts an integer into a float's low bits: quicker than the conversion instructions.
constexpr float integer_bias = 8388608.0f;
constexpr unsigned integer_bias_bits = 0x4b000000u;

// With the bias as the second word, the compiler would load the selector anew for each use.
DEVICE unsigned biased_byte(unsigned word, int index) { return __byte_perm(integer_bias_bits, word, 0x3004 + index); }

template <int Largest>
DEVICE float from_biased(unsigned bits) {
  return fmaf(__uint_as_float(bits), 1.0f / Largest, -integer_bias * (1.0f / Largest));
}
template <int Largest>
DEVICE unsigned to_biased(float value) {
  return __float_as_uint(__saturatef(value) * Largest + integer_bias);
}
// The nearest of the levels 0 to Largest.
template <int Largest>
DEVICE int to_level(float value) { return to_biased<Largest>(value) & Largest; }

template <typename Stored>
struct Format;

template <>
struct Format<uchar4> {
  using Depth = uchar4;
  using Word = unsigned;
  static DEVICE Word opaque(Word word) { return word | 0xff000000u; }
  static DEVICE float4 unpack(Word word) {
    auto byte = [=](int index) { return from_biased<255>(biased_byte(word, index)); };
    return {byte(0), byte(1), byte(2), byte(3)};
  }
  static DEVICE Word pack(float4 pixel) {
    return __byte_perm(__byte_perm(to_biased<255>(pixel.x), to_biased<255>(pixel.y), 0x40),
                       __byte_perm(to_biased<255>(pixel.z), to_biased<255>(pixel.w), 0x40), 0x5410);
  }
};

template <>
struct Format<ushort4> {
  using Depth = ushort4;
  using Word = uint2;
  static DEVICE Word opaque(Word word) { return {word.x, word.y | 0xffff0000u}; }
  static DEVICE float4 unpack(Word word) {
    auto half = [](unsigned pair, int selector) {
      return from_biased<65535>(__byte_perm(integer_bias_bits, pair, selector));
    };
    return {half(word.x, 0x3054), half(word.x, 0x3076), half(word.y, 0x3054), half(word.y, 0x3076)};
  }
  static DEVICE Word pack(float4 pixel) {
    return {__byte_perm(to_biased<65535>(pixel.x), to_biased<65535>(pixel.y), 0x5410),
            __byte_perm(to_biased<65535>(pixel.z), to_biased<65535>(pixel.w), 0x5410)};
  }
};

template <>
struct Format<float4> {
  using Depth = float4;
  using Word = float4;
  static DEVICE float4 unpack(Word word) { return word; }
  static DEVICE Word pack(float4 pixel) { return pixel; }
};

template <>
struct Format<float> {
  using Depth = float;
  using Word = float;
  static DEVICE float4 unpack(Word word) { return {word, word, word, 1.0f}; }
  static DEVICE Word pack(float4 pixel) { return pixel.x; }
};

template <>
struct Format<unsigned short> {
  using Depth = unsigned short;
  using Word = unsigned short;
  static DEVICE float4 unpack(Word word) { return Format<float>::unpack(from_biased<65535>(word | integer_bias_bits)); }
  static DEVICE Word pack(float4 pixel) { return Word(to_biased<65535>(pixel.x)); }
};

// Opaque pictures take three quarters of the bytes in these two.
struct RgbBytes;
struct RgbFloats;
template <>
struct Format<RgbBytes> : Format<uchar4> {};
template <>
struct Format<RgbFloats> : Format<float4> {};

// One multiply-add, where the compiler can keep `column` from row to row.
template <typename Element>
DEVICE Element* in_row(Element* column, unsigned row, unsigned pitch_bytes) {
  return reinterpret_cast<Element*>(reinterpret_cast<char*>(column) + (unsigned long long)row * pitch_bytes);
}

template <typename Vector, typename Word>
DEVICE void read_vector(const void* address, Word (&run)[4]) {
  const Vector whole = __ldg(static_cast<const Vector*>(address));
  memcpy(run, &whole, sizeof run);
}

template <typename Vector, typename Word>
DEVICE void write_vector(void* address, const Word (&run)[4]) {
  Vector whole;
  memcpy(&whole, run, sizeof run);
  // A plain assignment gets merged with the narrow stores of a partial run.
  __stwb(static_cast<Vector*>(address), whole);
}

template <typename Stored>
struct Storage {
  using Word = typename Format<Stored>::Word;
  static constexpr int pixel_bytes = sizeof(Word);

  Word* words;
  int width, height;

  DEVICE Word* at(int x, int y) const {
    // A row of the widest words can be longer than 32 bits count.
    if constexpr (pixel_bytes > 8) return words + ((long long)y * width + x);
    else return in_row(words + x, y, unsigned(width) * pixel_bytes);
  }
  DEVICE Word read(int x, int y) const { return __ldg(at(x, y)); }
  DEVICE void write(int x, int y, Word word) const { *at(x, y) = word; }

  DEVICE bool has_run(int x) const { return pixel_bytes <= 4 && width % 4 == 0 && unsigned(x) < unsigned(width); }
  DEVICE void read_run(int x, int y, Word (&run)[4]) const {
    if constexpr (pixel_bytes == 4) read_vector<uint4>(at(x, y), run);
    if constexpr (pixel_bytes == 2) read_vector<uint2>(at(x, y), run);
  }
  DEVICE void write_run(int x, int y, const Word (&run)[4]) const {
    if constexpr (pixel_bytes == 4) write_vector<uint4>(at(x, y), run);
    if constexpr (pixel_bytes == 2) write_vector<uint2>(at(x, y), run);
  }
};

// Three bytes a pixel, as callers' arrays have them. The width is a multiple of four, so a run is
// three aligned words. A pixel's word has any value in place of alpha.
template <>
struct Storage<RgbBytes> {
  using Word = unsigned;
  static constexpr int pixel_bytes = 3;

  unsigned* words;
  int width, height;

  DEVICE Word read(int x, int y) const {
    const unsigned pitch = 3 * width, first = min(3u * x / 4, pitch / 4 - 2);
    const unsigned* pair = in_row(words + first, y, pitch);
    return __byte_perm(__ldg(pair), __ldg(pair + 1), 0x2210 + 0x1111 * (3 * x - 4 * first));
  }
  DEVICE void write(int x, int y, Word word) const {
    unsigned char* bytes = in_row(reinterpret_cast<unsigned char*>(words) + 3 * x, y, 3 * width);
    bytes[0] = word, bytes[1] = word >> 8, bytes[2] = word >> 16;
  }

  // Also outside, where it repeats the edge. A branch would make each row wait for the one before.
  DEVICE bool has_run(int) const { return true; }
  DEVICE void read_run(int x, int y, Word (&run)[4]) const {
    const unsigned* own = in_row(words + unsigned(clamp(x, 0, width - 4)) / 4 * 3, y, 3 * width);
    const unsigned a = __ldg(own), b = __ldg(own + 1), c = __ldg(own + 2);
    const bool is_inside = unsigned(x) < unsigned(width);
    run[0] = __byte_perm(a, c, x < width ? 0x2210 : 0x7765);
    run[3] = __byte_perm(a, c, x < 0 ? 0x2210 : 0x7765);
    run[1] = is_inside ? __byte_perm(a, b, 0x5543) : run[0];
    run[2] = is_inside ? __byte_perm(b, c, 0x4432) : run[0];
  }
  DEVICE void write_run(int x, int y, const Word (&run)[4]) const {
    unsigned* own = in_row(words + unsigned(x) / 4 * 3, y, 3 * width);
    own[0] = __byte_perm(run[0], run[1], 0x4210);
    own[1] = __byte_perm(run[1], run[2], 0x5421);
    own[2] = __byte_perm(run[2], run[3], 0x6542);
  }
};

// A row is whole groups of 32 reds, 32 greens and 32 blues. So a warp's accesses coalesce, whether a
// thread has one pixel or a run. interface.cuh and arguments.py know this layout too.
template <>
struct Storage<RgbFloats> {
  using Word = float4;
  static constexpr int pixel_bytes = 12;

  float* words;
  int width, height;

  DEVICE float* red(int x, int y) const {
    return in_row(words + unsigned(x + (x & ~31) * 2), y * ((width + 31u) / 32), 32 * pixel_bytes);
  }
  DEVICE Word read(int x, int y) const {
    const float* own = red(x, y);
    return {__ldg(own), __ldg(own + 32), __ldg(own + 64), 1.0f};
  }
  DEVICE void write(int x, int y, Word word) const {
    float* own = red(x, y);
    own[0] = word.x, own[32] = word.y, own[64] = word.z;
  }

  DEVICE bool has_run(int x) const { return x >= 0 && x + 4 <= width; }
  DEVICE void read_run(int x, int y, Word (&run)[4]) const {
    float planes[3][4];
#pragma unroll
    for (int c = 0; c < 3; ++c) read_vector<uint4>(red(x, y) + 32 * c, planes[c]);
#pragma unroll
    for (int i = 0; i < 4; ++i) run[i] = {planes[0][i], planes[1][i], planes[2][i], 1.0f};
  }
  DEVICE void write_run(int x, int y, const Word (&run)[4]) const {
    write_vector<uint4>(red(x, y), {run[0].x, run[1].x, run[2].x, run[3].x});
    write_vector<uint4>(red(x, y) + 32, {run[0].y, run[1].y, run[2].y, run[3].y});
    write_vector<uint4>(red(x, y) + 64, {run[0].z, run[1].z, run[2].z, run[3].z});
  }
};
