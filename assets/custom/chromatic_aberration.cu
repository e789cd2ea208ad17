// Parts red and blue towards the corners, as a simple lens does. Below 0 it mends such fringes.

#define CULENS_FILTER 1

parameter float shift = 12;  // -60 to 60 px: How far each colour moves in the corners.

float4 filter(Image image, int x, int y) {
  const float across = x - (image.width - 1) * 0.5f, down = y - (image.height - 1) * 0.5f;
  const float share = 2 * shift / hypotf(image.width, image.height);
  float4 pixel = image(x, y);
  pixel.x = image.sample(x - across * share, y - down * share).x;
  pixel.z = image.sample(x + across * share, y + down * share).z;
  return pixel;
}
