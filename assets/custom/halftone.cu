// Prints the image in dots, each channel on a screen at its own angle.

#define CULENS_FILTER 1

parameter float pitch = 14;    // 3 to 80 px: The distance between dots.
parameter float angle = 15;    // 0 to 90 °: The angle of the red screen.
parameter bool colour = true;  // Off prints black dots only.

// How much paper shows, where the image is as light as `value`.
float paper(float value, int x, int y, float degrees) {
  const float turn = degrees * 0.01745329f, step = 6.2831853f / pitch;
  const float along = x * cosf(turn) + y * sinf(turn), aside = y * cosf(turn) - x * sinf(turn);
  const float screen = 0.5f + 0.25f * (cosf(along * step) + cosf(aside * step));
  return __saturatef((value - screen) * pitch * 0.7f + value);
}

float4 filter(Image image, int x, int y) {
  const float4 pixel = image(x, y);
  if (colour)
    return make_float4(paper(pixel.x, x, y, angle), paper(pixel.y, x, y, angle + 60),
                       paper(pixel.z, x, y, angle + 30), pixel.w);
  const float grey = paper(0.2126f * pixel.x + 0.7152f * pixel.y + 0.0722f * pixel.z, x, y, angle + 30);
  return make_float4(grey, grey, grey, pixel.w);
}
