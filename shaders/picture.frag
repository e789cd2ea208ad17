// Shows a picture whose colours are weighted by alpha. Lengths are in device pixels.
uniform sampler2D picture;
uniform sampler3D table;
uniform vec4 area;  // left, top, width and height of the whole picture
uniform float canvas_height;
// The share of the texture that the picture covers across and down, the spacing of the taps,
// and how many pixels wide a texel is drawn flat.
uniform vec4 sampling;
uniform float checker_side;
uniform int channel;  // or -1 for all
uniform bool clipping;
uniform vec2 grid;  // columns and rows, or 0
out vec4 shown;

// Three bilinear taps, weighted 1 2 1, take out what the screen is too coarse to show. They touch
// four texels at most, so two give the same sum. Returns their places, and the second one's weight.
vec3 tent(float middle, float apart) {
  apart = min(apart, 1.0);
  float first = floor(middle - apart - 0.5) + 0.5;
  // The weight of all the texels from the second, the third and the fourth on.
  vec3 past = middle - first - vec3(0.0, 1.0, 2.0);
  vec3 from = 0.5 * clamp(past, 0.0, 1.0) +
              0.25 * (clamp(past - apart, 0.0, 1.0) + clamp(past + apart, 0.0, 1.0));
  return vec3(first + (from.x - from.y) / (1.0 - from.y), first + 2.0 + from.z / max(from.y, 1e-6), from.y);
}

vec4 look_up(sampler2D source, vec4 how, vec2 place) {
  vec2 size = vec2(textureSize(source, 0));
#ifdef REDUCED
  vec2 scale = how.xy / area.zw * size;
  vec3 x = tent(place.x * scale.x, how.z * scale.x), y = tent(place.y * scale.y, how.z * scale.y);
  vec4 taps = vec4(x.x, y.x, x.y, y.y) / size.xyxy;
  return mix(mix(textureLod(source, taps.xy, 0.0), textureLod(source, taps.zy, 0.0), x.z),
             mix(textureLod(source, taps.xw, 0.0), textureLod(source, taps.zw, 0.0), x.z), y.z);
#else
  // Texels are flat squares, blended only in a pixel that their edge crosses.
  vec2 texel = place * (size / area.zw), edge = floor(texel + 0.5);
  return textureLod(source, (edge + clamp((texel - edge) * how.w, -0.5, 0.5)) / size, 0.0);
#endif
}

void main() {
  vec2 place = vec2(gl_FragCoord.x, canvas_height - gl_FragCoord.y) - area.xy;
  vec4 pixel = look_up(picture, sampling, place);
#ifdef OVERLAY
  shown = vec4(1.0, 0.0, 0.0, 0.5 * pixel.r);
  return;
#elif defined(CLIPPED)
  shown = vec4(1.0, 0.0, 0.0, min(4.0 * pixel.r, 1.0));
  return;
#elif defined(MASK)
  shown = vec4(pixel.rgb, 1.0);
  return;
#elif defined(PAINTED)
  // Zoomed out, a lone mark would fade away among its neighbours.
  shown = vec4(pixel.rgb / max(pixel.a, 1e-6), min(pixel.a * 16.0, 1.0));
  return;
#endif
  vec3 own = pixel.rgb / max(pixel.a, 1e-6), colour = own;

#ifdef CONVERTED
  vec3 nodes = vec3(textureSize(table, 0));
  colour = textureLod(table, (min(own, 1.0) * (nodes - 1.0) + 0.5) / nodes, 0.0).rgb;
#endif

#ifdef INSPECTED
  if (channel == 3) {
    colour = own = pixel.aaa;
    pixel.a = 1.0;
  } else if (channel >= 0) {
    colour = own = vec3(own[channel]);
  }
  if (clipping) {
    float highest = max(own.r, max(own.g, own.b)) * 255.0;
    if (highest > 254.5) colour = vec3(1.0, 0.0, 0.0);
    if (highest < 0.5) colour = vec3(0.0, 0.4, 1.0);
  }
#endif

  vec2 square = floor(place / checker_side);
  colour = mix(vec3(0.4 + 0.2 * mod(square.x + square.y, 2.0)), colour, pixel.a);

#ifdef INSPECTED
  if (grid.x > 0.0) {
    vec2 side = area.zw / grid;
    if (any(lessThan(mod(place, side), vec2(1.0)))) colour = mix(colour, vec3(0.5), 0.4);
  }
#endif
  shown = vec4(colour, 1.0);
}
