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

// A stack of matrices, with strides in floats.
struct Matrices {
  const float* values;
  long long apart, down, across;
  __device__ float operator()(int row, int column) const { return values[blockIdx.z * apart + row * down + column * across]; }
};

#define PRODUCT(name)                                                                                                \
  extern "C" __global__ void name(const float* first, long long first_apart, long long first_down, long long first_across, \
                                  const float* second, long long second_apart, long long second_down, long long second_across, \
                                  float* result, long long rows, long long columns, long long depth)

// For few rows and long sums. A warp makes one value.
PRODUCT(thin_product) {
  const Matrices a{first, first_apart, first_down, first_across}, b{second, second_apart, second_down, second_across};
  const int row = blockIdx.y, column = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (column >= columns) return;
  float sum = 0.0f;
#pragma unroll 8
  for (int k = lane; k < depth; k += 32) sum += a(row, k) * b(k, column);
  sum = warp_sum(sum);
  if (lane == 0) result[(blockIdx.z * rows + row) * columns + column] = sum;
}

// A block of 256 threads makes 64×64 values.
PRODUCT(tiled_product) {
  const Matrices a{first, first_apart, first_down, first_across}, b{second, second_apart, second_down, second_across};
  __shared__ float left[16][65], right[16][65];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16, top = blockIdx.y * 64, start = blockIdx.x * 64;
  float sums[4][4] = {};
  for (int step = 0; step < depth; step += 16) {
    const int k = step + x;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int at = y + 16 * i;
      left[x][at] = k < depth && top + at < rows ? a(top + at, k) : 0.0f;
      right[x][at] = k < depth && start + at < columns ? b(k, start + at) : 0.0f;
    }
    __syncthreads();
#pragma unroll
    for (int along = 0; along < 16; ++along)
#pragma unroll
      for (int i = 0; i < 16; ++i) sums[i / 4][i % 4] += left[along][y + i / 4 * 16] * right[along][x + i % 4 * 16];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int row = top + y + i / 4 * 16, column = start + x + i % 4 * 16;
    if (row < rows && column < columns) result[(blockIdx.z * rows + row) * columns + column] = sums[i / 4][i % 4];
  }
}
