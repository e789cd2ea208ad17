#version 330 core
layout(location = 0) in vec3 particle;  // position and speed
out vec3 colour;

void main() {
  gl_Position = vec4(particle.xy, 0.0, 1.0);
  colour = 0.25 * mix(vec3(0.1, 0.3, 1.0), vec3(1.0, 0.5, 0.1), smoothstep(0.25, 0.6, particle.z));
}
