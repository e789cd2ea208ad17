// Uses every part of version 1 of the format.

#define CULENS_FILTER 1

parameter float share = 0.25f;  // 0 to 1: How much of the neighbour is mixed in.
parameter int reach = 3;        // -9 to 9 px
parameter bool halved = true;   // Halves the colours.

float3 rgb(float4 pixel) { return make_float3(pixel.x, pixel.y, pixel.z); }

float4 filter(Image image, int x, int y) {
  const float4 mirrored = image(image.width - 1 - x, image.height - 1 - y);
  float3 colour = mix(rgb(mirrored), rgb(image.sample(x + reach + 0.5f, y)), share);
  if (halved) colour /= 2;
  colour = 1 - (1.0f - colour) * 1.0f + colour * 0;
  return make_float4(colour.x, colour.y, colour.z, mirrored.w);
}
