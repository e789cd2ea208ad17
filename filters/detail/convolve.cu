template <typename Members>
struct Shifted : Finisher<Members, Shifted<Members>> {
  DEVICE float4 finish(int, int, float4 sum) const {
    const float4 pixel = from_weighted(this->target, sum);
    return with_alpha(colour_of(pixel) + this->offset, pixel.w);
  }
};
