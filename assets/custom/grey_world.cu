// Balances the colours so that the picture's mean takes the hue of a target. The mean is a reduction.

#define CULENS_FILTER 2

parameter colour target = #808080;  // The hue that the mean should have.

// It starts at 0. Integers add up alike in any order, so the export equals the preview.
buffer unsigned long long sums[3];

pass block(32, 8) void add_up(Image image, int x, int y) {
  __shared__ unsigned own[3];
  const int thread = threadIdx.y * 32 + threadIdx.x;
  if (thread < 3) own[thread] = 0;
  __syncthreads();
  if (x < image.width && y < image.height) {
    const float4 pixel = image(x, y);
    const float values[3] = {pixel.x, pixel.y, pixel.z};
    for (int c = 0; c < 3; ++c) atomicAdd(&own[c], unsigned(__saturatef(values[c]) * pixel.w * 65535 + 0.5f));
  }
  __syncthreads();
  if (thread < 3) atomicAdd(&sums[thread], (unsigned long long)own[thread]);
}

float4 filter(Image image, int x, int y) {
  const float3 total = make_float3(sums[0], sums[1], sums[2]) + 1;
  const float3 gain = target / total * ((total.x + total.y + total.z) / (target.x + target.y + target.z + 1e-9f));
  return image(x, y) * make_float4(gain.x, gain.y, gain.z, 1);
}
