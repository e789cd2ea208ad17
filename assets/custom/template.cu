// Adds a shifted copy of the image to itself. Change anything and save: the picture follows.

#define CULENS_FILTER 1

parameter int shift = 12;      // -100 to 100 px: How far the copy moves.
parameter float amount = 0.4;  // 0 to 1: How strong the copy is.

// image(x, y) is red, green, blue and alpha over 0…1, and is safe at any position.
// image.sample(x, y) takes fractions. The size is image.width by image.height.
float4 filter(Image image, int x, int y) {
  return mix(image(x, y), image(x - shift, y), amount);
}
