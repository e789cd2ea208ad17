// Uses every part of version 2.

#define CULENS_FILTER 2

parameter choice mode = add;   // keep, add: What happens.
parameter color tint = #f80;   // The colour to add.
parameter image other;         // A second picture.
parameter float time = 2;      // 0 to 4

buffer float mirrored;
buffer unsigned counts[2];

pass void mirror(Image image, int x, int y) { mirrored.set(image.width - 1 - x, y, image(x, y).x); }

pass over(3, 2) void count_places(Image, int, int) { atomicAdd(counts, 1); }

pass over(3, 2) block(4, 4) void count_threads(Image, int, int) { atomicAdd(counts + 1, 1); }

block(8, 2) float4 filter(Image image, int x, int y) {
  switch (mode) {
    case mode.keep: return image(x, y);
    case mode.add: break;
  }
  const float3 sum = make_float3(mirrored(x + 1, y), other(x, y).y, counts[0] + counts[1] + image.time * time + image.frame) + tint;
  return make_float4(sum.x, sum.y, sum.z, 1);
}
