// Moves each particle around a softened mass at the origin, and writes its vertex.
// A state is a position and a velocity; a vertex is a position and a speed.
extern "C" __global__ void particles(float4* states, float3* vertices, int count, float seconds) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  float4 state = states[index];
  const float pull = seconds * 0.1f * powf(state.x * state.x + state.y * state.y + 0.02f, -1.5f);
  state.z -= pull * state.x;
  state.w -= pull * state.y;
  state.x += seconds * state.z;
  state.y += seconds * state.w;
  states[index] = state;
  vertices[index] = {state.x, state.y, hypotf(state.z, state.w)};
}
