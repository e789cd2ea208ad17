#version 330 core
// Twelve triangles on a turning wheel.
uniform float turn;
out vec3 colour;

void main() {
  float place = float(gl_VertexID / 3) / 12.0 * 6.2832, corner = float(gl_VertexID % 3) * 2.0944;
  vec2 centre = 0.62 * vec2(cos(place + turn), sin(place + turn));
  float spin = corner + place - 3.0 * turn;
  gl_Position = vec4(centre + 0.17 * vec2(cos(spin), sin(spin)), 0.0, 1.0);
  colour = 0.6 + 0.4 * cos(place + vec3(0.0, 2.0944, 4.1888));
}
