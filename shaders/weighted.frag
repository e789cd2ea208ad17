// Colour times alpha, texel for texel.
uniform sampler2D picture;
out vec4 weighted;

void main() {
  vec4 texel = texelFetch(picture, ivec2(gl_FragCoord.xy), 0);
  weighted = vec4(texel.rgb * texel.a, texel.a);
}
