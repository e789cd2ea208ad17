flat in vec4 light;
flat in vec2 centre, reach;  // in device pixels
out vec4 shown;

void main() {
  vec2 offset = abs(gl_FragCoord.xy - centre) / reach;
#if defined(HISTOGRAM)
  shown = light;
#elif defined(CLOUD)
  if (length(offset) > 1.0) discard;
  shown = light;
#else
  vec2 tent = max(1.0 - offset, 0.0);
  shown = light * tent.x * tent.y;
#endif
}
