// Reading and writing pictures of any stored type as float4, with their range mapped to 0…1.
//
// A source has width, height, channels, raw and load(x, y). A target has width, height, raw and
// either store and store_run, or finish(x, y, value) and an inner target. One channel means opaque
// grey, which is loaded as three equal values.
#pragma once
#include "framework/arrays.cuh"

#if BATCH  // see batch.cu
#define KERNEL template <typename Arguments> DEVICE void
#else
#define KERNEL template <typename Arguments> __global__ void __launch_bounds__(Arguments::threads, Arguments::resident)
#endif

template <typename Arguments>
DEVICE int block_row(const Arguments& arguments) { return arguments.first_block_row + blockIdx.y; }

// The top left pixel of this thread's run.
template <typename Arguments>
DEVICE int2 thread_position(const Arguments& arguments) {
  return {int(blockIdx.x * Arguments::block_width + threadIdx.x) * Arguments::run_width,
          int(block_row(arguments) * Arguments::block_height + threadIdx.y) * Arguments::run_height};
}

template <typename Picture>
DEVICE bool inside(const Picture& picture, int x, int y) {
  return x < picture.width && y < picture.height;
}

// The row `offset` below one that is inside. For a constant offset only one end needs a check.
template <typename Picture>
DEVICE int row_from(const Picture& picture, int y, int offset) {
  return offset < 0 ? max(y + offset, 0) : min(y + offset, picture.height - 1);
}

// A constant alpha, or equal channels, let the compiler drop all work on them.
template <int Channels>
DEVICE float4 completed(float4 pixel) {
  return Channels == 4 ? pixel : with_alpha(Channels == 1 ? grey(pixel.x) : colour_of(pixel), 1.0f);
}

// A pixel in shared memory.
template <int Channels>
struct Cell {
  float4 pixel;
  DEVICE void set(float4 given) { pixel = given; }
  DEVICE float4 get() const { return completed<Channels>(pixel); }
};
template <>
struct Cell<1> {
  float value;
  DEVICE void set(float4 given) { value = given.x; }
  DEVICE float4 get() const { return completed<1>({value}); }
};

template <typename Stored, int Channels, bool Raw>
struct Pixels : Storage<Stored> {
  using Word = typename Format<Stored>::Word;
  static constexpr int channels = Channels;
  static constexpr bool raw = Raw;
  static constexpr bool finite = Raw || !(is_same<Word, float> || is_same<Word, float4>);

  static DEVICE float4 unpack(Word word) { return completed<Channels>(Format<Stored>::unpack(word)); }
  static DEVICE Word pack(float4 pixel) { return Format<Stored>::pack(completed<Channels>(pixel)); }

  DEVICE float4 load(int x, int y) const { return unpack(this->read(x, y)); }
  DEVICE void store(int x, int y, float4 pixel) const { this->write(x, y, pack(pixel)); }

  // A run starts at a multiple of its length. Columns outside repeat the edge.
  template <int Length>
  DEVICE void load_words(int x, int y, Word (&run)[Length]) const {
    if constexpr (Length == 4)
      if (this->has_run(x)) return this->read_run(x, y, run);
#pragma unroll
    for (int i = 0; i < Length; ++i) run[i] = this->read(clamp(x + i, 0, this->width - 1), y);
  }

  // Columns past the right edge are dropped.
  template <int Length>
  DEVICE void store_words(int x, int y, const Word (&run)[Length]) const {
    if constexpr (Length == 4)
      if (this->has_run(x)) return this->write_run(x, y, run);
#pragma unroll
    for (int i = 0; i < Length; ++i)
      if (i == 0 || x + i < this->width) this->write(x + i, y, run[i]);
  }

  template <int Length>
  DEVICE void store_run(int x, int y, const float4 (&pixels)[Length]) const {
    Word run[Length];
#pragma unroll
    for (int i = 0; i < Length; ++i) run[i] = pack(pixels[i]);
    store_words(x, y, run);
  }
};

// Whether a picture's words are opaque pixels of this depth, and so need no conversion.
template <typename Picture, typename Depth>
constexpr bool holds = false;
template <typename Stored, int Channels, bool Raw, typename Depth>
constexpr bool holds<Pixels<Stored, Channels, Raw>, Depth> =
    Channels < 4 && is_same<typename Format<Stored>::Depth, Depth> && Pixels<Stored, Channels, Raw>::finite;

template <typename Picture>
constexpr bool is_watched = false;
template <typename Stored, int Channels>
constexpr bool is_watched<Pixels<Watched<Stored>, Channels, false>> = true;

// The base of a source that derives working values from another picture. It defines load.
template <typename Members, int Channels>
struct Derived : Members {
  static constexpr int channels = Channels;
  static constexpr bool raw = true, finite = true;
};

// The base of a target that has the last word on a kernel's values. It defines finish, which
// gets them as computed, so weighted by alpha if the kernel averages.
template <typename Members, typename Self>
struct Finisher : Members {
  static constexpr bool raw = true;

  DEVICE void store(int x, int y, float4 pixel) const {
    this->target.store(x, y, static_cast<const Self*>(this)->finish(x, y, pixel));
  }
  template <int Length>
  DEVICE void store_run(int x, int y, const float4 (&pixels)[Length]) const {
    float4 run[Length] = {};
#pragma unroll
    for (int i = 0; i < Length; ++i)
      if (x + i < this->width) run[i] = static_cast<const Self*>(this)->finish(x + i, y, pixels[i]);
    this->target.store_run(x, y, run);
  }
};

// Starts to fetch a masked target's mask, so that the stores need not each wait for it.
template <typename Target>
DEVICE auto prefetch_mask(const Target& target, int x, int y, int) -> decltype(void(target.mask)) {
  if constexpr (Target::is_masked)
    if (inside(target.mask, x, y)) prefetch(target.mask.at(x, y));
}
template <typename Target>
DEVICE void prefetch_mask(const Target&, int, int, long) {}

// For what overflows between steps. NaN and minus infinity count as 0, and infinity as 1.
DEVICE float made_finite(float value) { return is_finite(value) ? value : __saturatef(value); }
template <typename Source>
DEVICE float4 made_finite(float4 pixel) {
  if constexpr (Source::finite || is_watched<Source>) return pixel;
  else return {made_finite(pixel.x), made_finite(pixel.y), made_finite(pixel.z), made_finite(pixel.w)};
}

template <typename Source>
DEVICE float4 weighted(float4 pixel) {
  if constexpr (Source::raw || Source::channels < 4) return pixel;
  else return with_alpha(colour_of(pixel) * pixel.w, pixel.w);
}

// A window full of such squares still has a finite sum.
constexpr float largest_square = 1e30f;

// Nearer to 0, a quotient would be rounding noise. Lanczos and cubic lobes can take alpha below 0.
constexpr float least_alpha = 1e-6f;

DEVICE float4 unweighted(float4 pixel) {
  const float scale = fabsf(pixel.w) > least_alpha ? __fdividef(1.0f, pixel.w) : 0.0f;
  return with_alpha(colour_of(pixel) * scale, pixel.w);
}

// What a pixel adds to those behind it, in a picture where colour counts even without alpha.
DEVICE float3 light_of(float4 pixel) { return colour_of(pixel) * (pixel.w == 0.0f ? 1.0f : pixel.w); }

DEVICE float4 of_light(float3 light, float alpha) {
  const bool seen = fabsf(alpha) > least_alpha;
  return with_alpha(light * (seen ? 1.0f / alpha : 1.0f), seen ? alpha : 0.0f);
}

// An average of weighted pixels, in the form that the target holds.
template <typename Target>
DEVICE float4 from_weighted(const Target&, float4 pixel) {
  if constexpr (Target::raw) return pixel;
  else if constexpr (Target::channels < 4) return pixel;
  else return unweighted(pixel);
}

template <typename Target>
DEVICE void store_weighted(const Target& target, int x, int y, float4 pixel) {
  target.store(x, y, from_weighted(target, pixel));
}

// A neighbour at any position: borders repeat the edge, and values are finite.
template <typename Source>
DEVICE float4 sample(const Source& source, int x, int y) {
  return made_finite<Source>(
      source.load(clamp(x, 0, source.width - 1), clamp(y, 0, source.height - 1)));
}

template <typename Source>
DEVICE float4 sample_weighted(const Source& source, int x, int y) {
  return weighted<Source>(sample(source, x, y));
}

template <typename Source, int Length>
DEVICE void sample_run(const Source& source, int x, int y, float4 (&run)[Length]) {
#pragma unroll
  for (int i = 0; i < Length; ++i) run[i] = sample(source, x + i, y);
}

template <typename Stored, int Channels, bool Raw, int Length>
DEVICE void sample_run(const Pixels<Stored, Channels, Raw>& source, int x, int y,
                       float4 (&run)[Length]) {
  using Source = Pixels<Stored, Channels, Raw>;
  typename Source::Word words[Length];
  source.load_words(x, clamp(y, 0, source.height - 1), words);
#pragma unroll
  for (int i = 0; i < Length; ++i) run[i] = made_finite<Source>(Source::unpack(words[i]));
}

// Where a tile lies in its image, the size of that, and how its values relate to light. Packed by site.py.
struct Canvas {
  int left, top, width, height;
  float3 luminance;
  float gamma, inverse_gamma, scale, inverse_scale, offset, slope, inverse_slope, knee;
  int takes_light, gives_light;

  DEVICE float luma(float3 colour) const { return dot(colour, luminance); }

  DEVICE float3 decode(float3 colour) const {
    if (takes_light) return colour;
    return each(colour, [&](float value) {
      const float size = fabsf(value), light = fast_pow(fmaf(size, scale, offset), gamma);
      return copysignf(size < knee ? size * slope : light, value);
    });
  }

  DEVICE float3 encode(float3 colour) const {
    if (gives_light) return colour;
    return each(colour, [&](float light) {
      const float size = fabsf(light);
      const float value = (fast_pow(size, inverse_gamma) - offset) * inverse_scale;
      return copysignf(size < knee * slope ? size * inverse_slope : value, light);
    });
  }
};

// Where a point filter is at work.
struct Site : Canvas {
  int x, y;
};
