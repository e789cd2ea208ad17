// As in on_cpu.py.
#include "algorithms/colour_maps.cuh"
#include "algorithms/no_data.cuh"

template <typename Members>
struct Aligned : Members {
  DEVICE float4 load(int x, int y) const {
    float4 pixel = this->source.load(x, y);
    if constexpr (Members::recounts) {
      auto counted = [&](float share) {
        const float number = share * this->span + this->low;
        return (this->is_whole ? rintf(number) : number) * this->count;
      };
      pixel = with_alpha(each(colour_of(pixel), counted), this->has_last ? counted(pixel.w) : pixel.w);
    }
    float3 colour = colour_of(pixel);
    if constexpr (Members::converts) {
      const float3 light = this->own.decode(colour);
      auto row = [&](int i) { return dot(light, as_colour(this->matrix + 3 * i)); };
      colour = this->canvas.encode({row(0), row(1), row(2)});
    }
    if (this->flattens) colour = colour * pixel.w + (1.0f - pixel.w);
    if (this->only < 0) return with_alpha(colour, pixel.w);
    const float alone = this->only == 0 ? colour.x : this->only == 1 ? colour.y : this->only == 2 ? colour.z : pixel.w;
    return {alone, alone, alone, 1.0f};
  }
};

// Adds x and y over the block, and takes the greatest z and w.
template <typename Arguments>
DEVICE void leave_sums(const Arguments& arguments, float4 own) {
  __shared__ float4 warps[Arguments::threads / 32];
  auto joined = [](float4 a, float4 b) { return float4{a.x + b.x, a.y + b.y, fmaxf(a.z, b.z), fmaxf(a.w, b.w)}; };
#pragma unroll
  for (int by = 16; by; by /= 2) {
    auto other = [&](float value) { return __shfl_down_sync(~0u, value, by); };
    own = joined(own, {other(own.x), other(own.y), other(own.z), other(own.w)});
  }
  if (threadIdx.x == 0) warps[threadIdx.y] = own;
  __syncthreads();
  if (threadIdx.x || threadIdx.y) return;
  for (int i = 1; i < Arguments::threads / 32; ++i) own = joined(own, warps[i]);
  arguments.sums[block_row(arguments) * gridDim.x + blockIdx.x] = own;
}

// Neighbouring lanes take neighbouring pixels, whatever the run.
template <typename Arguments, typename Picture, typename Body>
DEVICE void for_own_pixels(const Arguments& arguments, const Picture& picture, const Body& body) {
#pragma unroll 4
  for (int i = 0; i < Arguments::run_width * Arguments::run_height; ++i) {
    const int x = (blockIdx.x * Arguments::run_width + i % Arguments::run_width) * 32 + threadIdx.x;
    const int y = (block_row(arguments) * Arguments::run_height + i / Arguments::run_width) * Arguments::block_height + threadIdx.y;
    if (inside(picture, x, y)) body(x, y);
  }
}

template <typename Arguments>
constexpr int channel_count = Arguments::colours + Arguments::has_alpha;

template <typename Arguments>
DEVICE float compared_channel(float4 pixel, int index) { return index < Arguments::colours ? channel(pixel, index) : pixel.w; }

KERNEL differ(const Arguments arguments) {
  enum { absolute, signed_error, squared, relative, relmse = 6 };
  float4 sums = {};
  for_own_pixels(arguments, arguments.test, [&](int x, int y) {
    const float4 reference = arguments.reference.load(x, y), test = arguments.test.load(x, y);
    float mapped = 0.0f;
#pragma unroll
    for (int c = 0; c < channel_count<Arguments>; ++c) {
      const float wanted = compared_channel<Arguments>(reference, c);
      float error = compared_channel<Arguments>(test, c) - wanted;
      if (arguments.levels) error = rintf(error * arguments.levels) * arguments.level;
      if (arguments.kind == relmse) {
        const float share = error * error / (wanted * wanted + 0.01f);
        sums.x += share;
        sums.y += 1.0f;
        mapped += share;
        continue;
      }
      sums = {sums.x + fabsf(error), fmaf(error, error, sums.y), fmaxf(sums.z, fabsf(error)), 0.0f};
      if (!arguments.plane) continue;
      mapped += arguments.kind == signed_error ? error
                : arguments.kind == squared    ? error * error
                : arguments.kind == relative   ? fabsf(error) / (fabsf(wanted) + 0.01f)
                                               : fabsf(error);
    }
    if (arguments.plane) arguments.plane[(long long)y * arguments.test.width + x] = mapped / channel_count<Arguments>;
  });
  leave_sums(arguments, sums);
}

DEVICE int mirrored(int position, int length) {
  if (unsigned(position) < unsigned(length)) return position;
  position = (position < 0 ? -1 - position : position) % (2 * length);
  return position < length ? position : 2 * length - 1 - position;
}

KERNEL structural_similarity(const Arguments arguments) {
  constexpr int radius = 5, side = 32, wide = side + 2 * radius, rows = Arguments::run_height;
  __shared__ float2 pairs[wide][wide];
  __shared__ float4 moments[wide][side];
  const int width = arguments.test.width, height = arguments.test.height;
  const int left = blockIdx.x * side, top = block_row(arguments) * side, thread = threadIdx.y * side + threadIdx.x;
  float similarity[rows] = {};
#pragma unroll
  for (int c = 0; c < channel_count<Arguments>; ++c) {
    for (int i = thread; i < wide * wide; i += Arguments::threads) {
      const int x = mirrored(left - radius + i % wide, width), y = mirrored(top - radius + i / wide, height);
      const float reference = compared_channel<Arguments>(arguments.reference.load(x, y), c);
      const float test = compared_channel<Arguments>(arguments.test.load(x, y), c);
      pairs[i / wide][i % wide] = {reference + test - 1.0f, reference - test};
    }
    __syncthreads();
    for (int row = threadIdx.y; row < wide; row += Arguments::block_height) {
      float4 sum = {};
#pragma unroll
      for (int i = 0; i <= 2 * radius; ++i) {
        const float2 pair = pairs[row][threadIdx.x + i];
        sum = multiply_add({pair.x, pair.y, pair.x * pair.x, pair.y * pair.y}, arguments.taps[i], sum);
      }
      moments[row][threadIdx.x] = sum;
    }
    __syncthreads();
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      float4 mean = {};
#pragma unroll
      for (int i = 0; i <= 2 * radius; ++i) mean = multiply_add(moments[threadIdx.y * rows + row + i][threadIdx.x], arguments.taps[i], mean);
      const float apart = mean.y * mean.y, spread = mean.w - apart;
      similarity[row] += (1.0f - 2.0f * apart / ((mean.x + 1.0f) * (mean.x + 1.0f) + apart + 2e-4f)) *
                         (1.0f - 2.0f * spread / (mean.z - mean.x * mean.x + spread + 1.8e-3f));
    }
  }
  const int border = min(width, height) > 2 * radius ? radius : 0;
  float4 sums = {};
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    const int x = left + threadIdx.x, y = top + threadIdx.y * rows + row;
    const float value = similarity[row] / channel_count<Arguments>;
    if (arguments.plane && inside(arguments.test, x, y)) arguments.plane[(long long)y * width + x] = value;
    if (min(x, y) >= border && inside(arguments.test, x + border, y + border)) sums.x += value, sums.y += 1.0f;
  }
  leave_sums(arguments, sums);
}

constexpr int flip_radius = 10;

DEVICE float4 quad(const float* numbers) { return {numbers[0], numbers[1], numbers[2], numbers[3]}; }
DEVICE float4 products_added(float4 a, float4 b, float4 c) {
  return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w)};
}

// As Pair.gamut says.
template <typename Arguments>
DEVICE float in_gamut(float value) { return Arguments::is_wide ? fminf(fmaxf(value, -1.0f), 2.0f) : __saturatef(value); }

KERNEL survey_light(const Arguments arguments) {
  float4 sums = {};
  for_own_pixels(arguments, arguments.test, [&](int x, int y) {
    auto light = [&](const auto& picture) { return picture.canvas.decode(colour_of(picture.load(x, y))); };
    const float3 reference = light(arguments.reference);
    const float luminance = dot(reference, float3{0.2126f, 0.7152f, 0.0722f});
    if (arguments.of_reference) sums.z = fmaxf(sums.z, largest(reference));
    if (arguments.of_test) sums.z = fmaxf(sums.z, largest(light(arguments.test)));
    sums.w = fmaxf(sums.w, luminance);
    const int stride = arguments.stride;
    if (x % stride == 0 && y % stride == 0) arguments.luminances[y / stride * arguments.columns + x / stride] = luminance;
  });
  leave_sums(arguments, sums);
}

// Each row gives four lines: of each picture its blurred opponent planes, and its features.
KERNEL flip_rows(const Arguments arguments) {
  __shared__ float4 line[2][Arguments::threads + 2 * flip_radius];
  const int width = arguments.test.width, left = blockIdx.x * Arguments::threads;
  const int y = clamp(arguments.top + block_row(arguments) - flip_radius, 0, arguments.test.height - 1);
  auto opponents = [&](float4 pixel) {
    const float3 light = each(arguments.test.canvas.decode(colour_of(pixel)), [&](float value) {
      if constexpr (Arguments::is_hdr) {
        const float x = fminf(fmaxf(value * (0.6f * arguments.exposure), 0.0f), 1e9f);
        value = x * (2.51f * x + 0.03f) / (x * (2.43f * x + 0.59f) + 0.14f);
      }
      return in_gamut<Arguments>(value);
    });
    auto row = [&](int i) { return fused_dot(light, as_colour(arguments.to_opponents + 3 * i)); };
    return float4{row(0), row(1), row(2), row(3)};
  };
  for (int i = threadIdx.x; i < Arguments::threads + 2 * flip_radius; i += Arguments::threads) {
    const int x = clamp(left - flip_radius + i, 0, width - 1);
    line[0][i] = opponents(arguments.reference.load(x, y)), line[1][i] = opponents(arguments.test.load(x, y));
  }
  __syncthreads();
  if (left + threadIdx.x >= width) return;
#pragma unroll
  for (int picture = 0; picture < 2; ++picture) {
    float4 blurred = {};
    float3 features = {};
#pragma unroll
    for (int i = 0; i <= 2 * flip_radius; ++i) {
      const float4 pixel = line[picture][threadIdx.x + i];
      blurred = products_added(pixel, quad(arguments.sensitivity + 4 * i), blurred);
      features = multiply_add(as_colour(arguments.features + 3 * i), pixel.x, features);
    }
    float4* own = arguments.rows + (4ll * block_row(arguments) + 2 * picture) * width + left + threadIdx.x;
    own[0] = blurred, own[width] = with_alpha(features, 0.0f);
  }
}

KERNEL flip_columns(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int x = position.x, y = arguments.top + position.y, width = arguments.test.width;
  const bool counts = x < width && position.y < arguments.band;
  float error = 0.0f;
  if (counts) {
    float3 lab[2];
    float2 strengths[2];
#pragma unroll
    for (int picture = 0; picture < 2; ++picture) {
      float4 blurred = {}, slopes = {};
#pragma unroll
      for (int i = 0; i <= 2 * flip_radius; ++i) {
        const float4* own = arguments.rows + (4ll * (position.y + i) + 2 * picture) * width + x;
        const float4 across = __ldg(own + width);
        const float3 down = as_colour(arguments.features + 3 * i);
        blurred = products_added(__ldg(own), quad(arguments.sensitivity + 4 * i), blurred);
        slopes = products_added({across.y, across.x, across.z, across.x}, {down.x, down.y, down.x, down.z}, slopes);
      }
      auto primary = [&](int i) {
        const float4 terms = blurred * quad(arguments.from_opponents + 4 * i);
        return in_gamut<Arguments>(terms.x + terms.y + terms.z + terms.w);
      };
      const float3 light = {primary(0), primary(1), primary(2)};
      auto root = [&](int i) {
        const float value = fused_dot(light, as_colour(arguments.to_xyz + 3 * i));
        return value > 216.0f / 24389 ? fast_pow(value, 1.0f / 3) : fmaf(value, 841.0f / 108, 4.0f / 29);
      };
      const float lightness = 116.0f * root(1) - 16.0f;
      lab[picture] = {lightness, 5.0f * (root(0) - root(1)) * lightness, 2.0f * (root(1) - root(2)) * lightness};
      strengths[picture] = {fast_sqrt(slopes.x * slopes.x + slopes.y * slopes.y), fast_sqrt(slopes.z * slopes.z + slopes.w * slopes.w)};
    }
    const float3 apart = lab[0] - lab[1];
    const float share = fast_pow(fabsf(apart.x) + fast_sqrt(apart.y * apart.y + apart.z * apart.z), 0.7f) / arguments.largest;
    float colour = share < 0.4f ? share * (0.95f / 0.4f) : 0.95f + (share - 0.4f) * (0.05f / 0.6f);
    if constexpr (Arguments::is_wide) colour = fminf(colour, 1.0f);
    const float feature = fmaxf(fabsf(strengths[0].x - strengths[1].x), fabsf(strengths[0].y - strengths[1].y));
    error = colour > 0.0f ? fast_pow(colour, 1.0f - fast_sqrt(feature * 0.7071067812f)) : 0.0f;
    if (Arguments::is_hdr && arguments.is_later) error = fmaxf(error, arguments.plane[(long long)y * width + x]);
    // This is NaN where either picture is not finite, and otherwise 0.
    const float4 unknown = (arguments.test.load(x, y) - arguments.reference.load(x, y)) * 0.0f;
    error += unknown.x + unknown.y + unknown.z + unknown.w;
    if (arguments.plane) arguments.plane[(long long)y * width + x] = error;
  }
  leave_sums(arguments, {error, float(counts), 0.0f, 0.0f});
}

KERNEL survey_values(const Arguments arguments) {
  const float infinity = __uint_as_float(0x7f800000u);
  float4 sums = {0.0f, 0.0f, -infinity, -infinity};
  for_own_pixels(arguments, arguments.source, [&](int x, int y) {
    const float3 colour = each(colour_of(arguments.source.load(x, y)), [&](float value) { return fabsf(value) == infinity ? infinity : value; });
    const float value = arguments.is_grey ? colour.x : arguments.canvas.luma(colour);
    if (value != value) sums.x += 1.0f;
    else if (value == infinity) sums.y += 1.0f;
    else if (!is_no_data(value)) sums.z = fmaxf(sums.z, value), sums.w = fmaxf(sums.w, -value);
    if (arguments.plane) arguments.plane[(long long)y * arguments.source.width + x] = value;
  });
  leave_sums(arguments, sums);
}

KERNEL paint_plane(const Arguments arguments) {
  const auto& plane = arguments.plane;
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  float value;
  if (plane.width == arguments.target.width && plane.height == arguments.target.height) value = plane.load(x, y).x;
  else value = plane.load((long long)x * plane.width / arguments.target.width, (long long)y * plane.height / arguments.target.height).x;
  const float4 mapped = with_alpha(colour_at(arguments.table, (value - arguments.start) * arguments.scale), arguments.opacity);
  arguments.target.store(x, y, value != value ? float4{1, 0, 1, 1} : made_finite(value) != value ? float4{0, 1, 1, 1} : mapped);
}
