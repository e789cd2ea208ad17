// Half the size, rounded up. Four bilinear taps give the weights 1 3 3 1 along each side.
uniform sampler2D picture;
out vec4 halved;

void main() {
  vec2 size = vec2(textureSize(picture, 0)), centre = 2.0 * gl_FragCoord.xy;
  vec4 taps = vec4(centre - 0.75, centre + 0.75) / size.xyxy;
  halved = 0.25 * (texture(picture, taps.xy) + texture(picture, taps.zy) +
                   texture(picture, taps.xw) + texture(picture, taps.zw));
}
