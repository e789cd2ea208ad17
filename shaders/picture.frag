// Shows a picture whose colours are weighted by alpha. Lengths are in device pixels.
uniform sampler2D picture, original;
uniform sampler3D table;
uniform vec4 area;  // left, top, width and height of the whole picture
uniform float canvas_height;
// The share of the texture that the picture covers across and down, the spacing of the taps,
// and how many pixels wide a texel is drawn flat.
uniform vec4 sampling, original_sampling;
uniform float checker_side, gain;
uniform int channel;  // or -1 for all
uniform bool clipping;
uniform vec2 grid;  // columns and rows, or 0
out vec4 shown;

vec4 look_up(sampler2D source, vec4 how, vec2 place) {
#ifdef REDUCED
  // A tent of nine taps takes out what the screen is too coarse to show. Four let stripes through.
  vec2 scale = how.xy / area.zw, middle = place * scale, apart = how.z * scale;
  vec4 sum = vec4(0.0);
  for (int y = -1; y <= 1; ++y)
    for (int x = -1; x <= 1; ++x)
      sum += textureLod(source, middle + vec2(x, y) * apart, 0.0) * float((2 - abs(x)) * (2 - abs(y)));
  return sum / 16.0;
#else
  // Texels are flat squares, blended only in a pixel that their edge crosses.
  vec2 size = vec2(textureSize(source, 0));
  vec2 texel = place * (size / area.zw), edge = floor(texel + 0.5);
  return textureLod(source, (edge + clamp((texel - edge) * how.w, -0.5, 0.5)) / size, 0.0);
#endif
}

void main() {
  vec2 place = vec2(gl_FragCoord.x, canvas_height - gl_FragCoord.y) - area.xy;
  vec4 pixel = look_up(picture, sampling, place);
#ifdef DIFFERENCE
  vec4 difference = min(abs(pixel - look_up(original, original_sampling, place)) * gain, 1.0);
  pixel = vec4(channel == 3 ? difference.aaa : difference.rgb, 1.0);
#endif
  vec3 own = pixel.rgb / max(pixel.a, 1e-6), colour = own;

#ifdef CONVERTED
  vec3 nodes = vec3(textureSize(table, 0));
  colour = textureLod(table, (min(own, 1.0) * (nodes - 1.0) + 0.5) / nodes, 0.0).rgb;
#endif

#ifdef INSPECTED
  if (channel == 3) {
#ifndef DIFFERENCE
    colour = own = pixel.aaa;
    pixel.a = 1.0;
#endif
  } else if (channel >= 0) {
    colour = own = vec3(own[channel]);
  }
#ifndef DIFFERENCE
  if (clipping) {
    float highest = max(own.r, max(own.g, own.b)) * 255.0;
    if (highest > 254.5) colour = vec3(1.0, 0.0, 0.0);
    if (highest < 0.5) colour = vec3(0.0, 0.4, 1.0);
  }
#endif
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
