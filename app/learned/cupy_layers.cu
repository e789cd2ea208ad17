// CuPy compiles this file. It passes Python's integers as long long, and all arrays are contiguous.

__device__ float warp_sum(float value) {
  for (int offset = 16; offset; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
  return value;
}

__device__ float warp_max(float value) {
  for (int offset = 16; offset; offset /= 2) value = fmaxf(value, __shfl_xor_sync(~0u, value, offset));
  return value;
}

extern "C" __global__ void biased(float* values, const float* bias, long long count, long long width, long long activation) {
  enum { none, relu, gelu };
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  float value = values[index] + bias[index % unsigned(width)];
  if (activation == relu) value = fmaxf(value, 0.0f);
  if (activation == gelu) value *= 0.5f + 0.5f * erff(value * 0.70710678f);
  values[index] = value;
}

// In this and the next, a warp takes a row.
extern "C" __global__ void normalise(const float* __restrict__ values, float* __restrict__ result, const float* weight,
                                     const float* bias, long long rows, long long width, float epsilon) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  values += row * width, result += row * width;
  float sum = 0.0f, squares = 0.0f;
  for (int i = lane; i < width; i += 32) sum += values[i];
  const float mean = warp_sum(sum) / width;
  for (int i = lane; i < width; i += 32) squares += (values[i] - mean) * (values[i] - mean);
  const float scale = rsqrtf(warp_sum(squares) / width + epsilon);
  for (int i = lane; i < width; i += 32) result[i] = (values[i] - mean) * scale * weight[i] + bias[i];
}

extern "C" __global__ void softmax(float* values, long long rows, long long width, float scale) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  values += row * width;
  float most = values[0], sum = 0.0f;
#pragma unroll 8
  for (int i = lane; i < width; i += 32) most = fmaxf(most, values[i]);
  most = warp_max(most);
#pragma unroll 8
  for (int i = lane; i < width; i += 32) sum += __expf((values[i] - most) * scale);
  const float share = 1.0f / warp_sum(sum);
#pragma unroll 8
  for (int i = lane; i < width; i += 32) values[i] = __expf((values[i] - most) * scale) * share;
}
