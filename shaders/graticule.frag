// Copies a texture of the viewport's size, whose top row comes first.
uniform sampler2D graticule;
out vec4 shown;

void main() {
  ivec2 place = ivec2(gl_FragCoord.xy);
  shown = texelFetch(graticule, ivec2(place.x, textureSize(graticule, 0).y - 1 - place.y), 0);
}
