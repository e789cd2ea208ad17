// Places a scope's bins. The define names the scope.
layout(location = 0) in vec4 bin;  // its centre in the unit cube, and its share of the samples
#ifdef WAVEFORM
layout(location = 1) in vec4 green_bin;  // `bin` is the red one
layout(location = 2) in vec4 blue_bin;
#endif
uniform vec4 across, down;         // take that centre to logical pixels
uniform vec2 size;
uniform float ratio;  // device pixels to a logical one
uniform vec3 bins;
flat out vec4 light;  // times its alpha, so that an alpha of 0 adds
flat out vec2 centre, reach;

const mat3 channel_colours = mat3(vec3(0.8, 0.1, 0.1), vec3(0.1, 0.7, 0.1), vec3(0.1, 0.2, 0.8));

// From 0 to 1, on a scale that shows a single sample and still tells the full bins apart.
vec3 density(vec3 shares, float full_share) {
  return min(log(1.0 + 200.0 * shares / full_share) / log(201.0), 1.0);
}

void main() {
  vec4 point = vec4(bin.xyz, 1.0);
  vec2 place = vec2(dot(across, point), size.y - dot(down, point));
  gl_Position = vec4(place / size * 2.0 - 1.0, 0.0, 1.0);
  centre = place * ratio;
  reach = vec2(1.0);
#ifdef HISTOGRAM
  light = vec4(channel_colours[int(bin.z * 3.0)] * 0.6, 0.0);
#else
#ifdef WAVEFORM
  vec3 shares = vec3(bin.w, green_bin.w, blue_bin.w);
#else
  vec3 shares = bin.www;
#endif
  if (shares == vec3(0.0)) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
#ifdef CLOUD
  float amount = density(shares, 0.004).x;
  reach = vec2(max(length(across.xyz) * ratio / bins.x * (0.1 + 0.55 * amount), 0.8));
  light = vec4((0.15 + 0.85 * bin.xyz) * (0.85 + 0.15 * amount), 1.0);
  gl_Position.z = dot(normalize(cross(across.xyz, down.xyz)), bin.xyz - 0.5);
#else
  // Tents that reach the next bin's centre add up to bilinear interpolation.
  vec2 cell = abs(vec2(across.x, down.y)) * ratio / bins.xy;
  reach = max(cell, 1.0);
#ifdef WAVEFORM
  vec3 colour = channel_colours * pow(density(shares, 0.0004), vec3(1.6));
#else
  vec2 chroma = (bin.xy - 0.5) / max(length(bin.xy - 0.5) * 2.0, 0.3);
  vec3 hue = 0.65 + vec3(1.575 * chroma.y, -0.187 * chroma.x - 0.468 * chroma.y, 1.856 * chroma.x);
  vec3 colour = clamp(hue, 0.0, 1.0) * (0.2 + density(shares, 0.001));
#endif
  light = vec4(colour * (cell.x / reach.x) * (cell.y / reach.y), 0.0);
#endif
  gl_PointSize = 2.0 * max(reach.x, reach.y);
#endif
}
