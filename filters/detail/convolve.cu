template <typename Members>
struct Shifted : Finisher<Members, Shifted<Members>> {
  DEVICE float4 finish(int, int, float4 sum) const {
    const float4 pixel = from_weighted(this->target, sum);
    return with_alpha(colour_of(pixel) + this->offset, pixel.w);
  }
};

template <typename Members>
struct Weighing : Members {
  DEVICE float operator()(const float (&around)[3][3]) const {
    float sum = this->offset;
#pragma unroll
    for (int i = 0; i < 9; ++i) sum = fmaf(around[i / 3][i % 3], this->weights[i], sum);
    return sum;
  }
};
