template <typename Members>
struct Laplacian : Members {
  DEVICE float operator()(const float (&around)[3][3]) const {
    const float neighbours = (around[0][1] + around[2][1]) + (around[1][0] + around[1][2]);
    return fabsf(fmaf(around[1][1], -4.0f, neighbours)) * this->gain;
  }
};
