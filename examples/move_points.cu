// Lifts each point onto a ripple.
extern "C" __global__ void move_points(float3* points, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  points[index].z += 0.1f * sinf(10.0f * hypotf(points[index].x, points[index].y));
}
