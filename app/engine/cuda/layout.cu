// Between arrays of any type, strides and channel order, and surfaces.
#include "framework/pixels.cuh"

// NVRTC has no header for half precision without the toolkit.
struct Half {
  unsigned short bits;

  DEVICE Half(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    bits = half_bits(value);
#endif
  }
  DEVICE operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    return half_value(bits);
#endif
  }
};

template <typename Element>
struct Layout {
  Element* elements;
  long long row_stride, column_stride, channel_stride;
  double low, high, least, most;  // black and white, and the limits of the type
};

template <typename Members>
struct StridedArray : Members {
  static constexpr int colours = Members::channels < 3 ? 1 : 3;
  static constexpr bool has_alpha = Members::channels % 2 == 0;

  DEVICE auto& element(int x, int y, int index) const {
    const auto& layout = this->layout;
    if (colours == 3 && this->bgr && index < 3) index = 2 - index;
    return layout.elements[y * layout.row_stride + x * layout.column_stride +
                           index * layout.channel_stride];
  }

  DEVICE float read(int x, int y, int index) const {
    const auto value = element(x, y, index);
    if constexpr (Members::is_float) return float(value);
    else if constexpr (Members::is_native) return value * (1.0f / (sizeof value == 1 ? 255 : 65535));
    else return float((value - this->layout.low) / (this->layout.high - this->layout.low));
  }

  DEVICE void write(int x, int y, int index, float value) const {
    auto& stored = element(x, y, index);
    const double low = this->layout.low, high = this->layout.high;
    if constexpr (Members::is_float) stored = value;
    else if constexpr (Members::is_native) stored = to_level<sizeof stored == 1 ? 255 : 65535>(value);
    else {
      const double scaled = value == value ? value * (high - low) + low : low;
      // The largest 64-bit integer rounds up as a double, hence the step back from it.
      stored = rint(fmin(fmax(scaled, this->layout.least), this->layout.most * (1.0 - 1.2e-16)));
    }
  }
};

KERNEL gather(const Arguments arguments) {
  using Array = decltype(arguments.array);
  const auto [x, top] = thread_position(arguments);
  float4 pixels[Arguments::run_height];
#pragma unroll
  for (int row = 0; row < Arguments::run_height; ++row) {
    if (!inside(arguments.target, x, top + row)) break;
    auto read = [&, x = x, y = top + row](int index) { return arguments.array.read(x, y, index); };
    const float3 colour = Array::colours == 3 ? float3{read(0), read(1), read(2)} : grey(read(0));
    pixels[row] = with_alpha(colour, Array::has_alpha ? read(Array::colours) : 1.0f);
  }
#pragma unroll
  for (int row = 0; row < Arguments::run_height; ++row)
    if (inside(arguments.target, x, top + row)) arguments.target.store(x, top + row, pixels[row]);
}

// `found` starts at zero.
KERNEL find_missing(const Arguments arguments) {
  const auto [x, top] = thread_position(arguments);
  unsigned found = 0;
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(arguments, x, y)) break;
#pragma unroll
    for (int index = 0; index < decltype(arguments.array)::channels; ++index)
      found |= !is_finite(arguments.array.read(x, y, index));
  }
  if (found) *arguments.found = 1;
}

KERNEL scatter(const Arguments arguments) {
  using Array = decltype(arguments.array);
  const auto [x, top] = thread_position(arguments);
#pragma unroll
  for (int y = top; y < top + Arguments::run_height; ++y) {
    if (!inside(arguments.source, x, y)) return;
    float4 pixel = arguments.source.load(x, y);
#pragma unroll
    for (int index = 0; index < Array::colours; ++index)
      arguments.array.write(x, y, index, channel(pixel, index));
    if (Array::has_alpha) arguments.array.write(x, y, Array::colours, pixel.w);
  }
}

KERNEL copy_picked(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments, x, y)) return;
#pragma unroll
  for (int index = 0; index < decltype(arguments.source)::channels; ++index)
    arguments.target.element(x, y, index) = arguments.source.element(arguments.columns[x], arguments.rows[y], index);
}

KERNEL paste_tile(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (inside(arguments, x, y))
    arguments.target.store(arguments.left + x, arguments.top + y, arguments.source.load(arguments.x + x, arguments.y + y));
}
