template <typename Members>
struct Emboss : Members {
  DEVICE float operator()(const float (&around)[3][3]) const {
    // Opposite neighbours have opposite weights, so a flat area gives exactly one half.
    float lit = 0.5f;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      lit = fmaf(around[i / 3][i % 3] - around[2 - i / 3][2 - i % 3], this->weights[i], lit);
    return lit;
  }
};
