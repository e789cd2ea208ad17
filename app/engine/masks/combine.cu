#include "algorithms/oklab.cuh"
#include "framework/planes.cuh"

// Packed by combine.py.
struct Part {
  enum { linear, radial, range, brush, narrow_plane };
  enum { add, subtract, intersect };
  enum { lightness, chroma, hue };
  int kind, op, invert, channel;
  float4 first, second;
  long long plane;  // in bytes from the first
};

// As in combine.py, but a grey's hue lies beyond all stops.
DEVICE float3 oklch(float3 light, bool reads_hue) {
  const auto [lightness, a, b] = to_oklab(light);
  const float chroma = fast_sqrt(a * a + b * b);
  if (chroma < 1e-4f * fmaxf(lightness, 1.0f)) return {__saturatef(lightness), 0.0f, 1e4f};
  const float hue = reads_hue ? atan2f(b, a) * 57.29577951f : 0.0f;
  return {__saturatef(lightness), chroma, hue < 0.0f ? hue + 360.0f : hue};
}

DEVICE float in_range(const Part& part, float3 colour) {
  auto of = [&](float level) {
    return eased((level - part.first.x) * part.first.y) * eased((part.first.z - level) * part.first.w);
  };
  if (part.channel != Part::hue) return of(part.channel == Part::lightness ? colour.x : colour.y);
  return fmaxf(of(colour.z), fmaxf(of(colour.z - 360.0f), of(colour.z + 360.0f)));
}

template <typename Stored, typename Target, int Length>
DEVICE void read_plane(char* address, const Target& target, int x, int y, float (&values)[Length]) {
  const Pixels<Stored, 1, true> plane = {{reinterpret_cast<Stored*>(address), target.width, target.height}};
  Stored words[Length];
  plane.load_words(x, y, words);
#pragma unroll
  for (int i = 0; i < Length; ++i) values[i] = plane.unpack(words[i]).x;
}

KERNEL combine_parts(const Arguments arguments) {
  constexpr int length = Arguments::run_width;
  const int2 position = thread_position(arguments);
  const int x = position.x, y = position.y;
  if (!inside(arguments.target, x, y)) return;

  float3 colours[length] = {};
  if constexpr (Arguments::reads_picture) {
    float4 pixels[length];
    sample_run(arguments.picture, x, y, pixels);
#pragma unroll
    for (int i = 0; i < length; ++i) {
      const float3 bounded = each(colour_of(pixels[i]), [](float value) { return fminf(fmaxf(value, -1e6f), 1e6f); });
      colours[i] = oklch(arguments.to_light(bounded), arguments.reads_hue);
    }
  }

  float mask[length];
  float2 places[length];
#pragma unroll
  for (int i = 0; i < length; ++i) mask[i] = arguments.start, places[i] = arguments.warps(x + i + 0.5f, y + 0.5f);
  for (int index = 0; index < arguments.count; ++index) {
    const Part part = arguments.parts[index];
    auto measured = [&](int i, float across, float down) {
      return (places[i].x - 0.5f - part.first.x) * across + (places[i].y - 0.5f - part.first.y) * down;
    };
    float values[length] = {};
    if (part.kind == Part::linear) {
#pragma unroll
      for (int i = 0; i < length; ++i) values[i] = eased(1.0f - measured(i, part.first.z, part.first.w));
    } else if (part.kind == Part::radial) {
#pragma unroll
      for (int i = 0; i < length; ++i) {
        const float along = measured(i, part.first.z, part.first.w), aside = measured(i, part.second.x, part.second.y);
        values[i] = eased((part.second.z - fast_sqrt(along * along + aside * aside)) * part.second.w);
      }
    } else if (part.kind == Part::brush) {
      read_plane<float>(arguments.planes + part.plane, arguments.target, x, y, values);
    } else if (part.kind == Part::narrow_plane) {
      read_plane<unsigned short>(arguments.planes + part.plane, arguments.target, x, y, values);
    } else if constexpr (Arguments::reads_picture) {
#pragma unroll
      for (int i = 0; i < length; ++i) values[i] = in_range(part, colours[i]);
    }
    const bool is_swapped = bool(part.invert) != (part.op == Part::subtract);
#pragma unroll
    for (int i = 0; i < length; ++i) {
      const float value = is_swapped ? 1.0f - values[i] : values[i];
      mask[i] = part.op == Part::add ? fmaxf(mask[i], value) : mask[i] * value;
    }
  }

  float4 run[length];
#pragma unroll
  for (int i = 0; i < length; ++i) run[i] = opaque_grey(arguments.invert ? 1.0f - mask[i] : mask[i]);
  arguments.target.store_run(x, y, run);
}
