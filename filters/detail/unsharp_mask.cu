template <typename Members>
struct Sharpened : Finisher<Members, Sharpened<Members>> {
  DEVICE float4 finish(int x, int y, float4 blurred) const {
    using Source = decltype(this->source);
    const float4 pixel = made_finite<Source>(this->source.load(x, y));
    if (Source::channels == 4) blurred = unweighted(blurred);
    const float3 detail = each(colour_of(pixel - blurred), [&](float difference) {
      return difference * __saturatef((fabsf(difference) - this->threshold) * this->steepness);
    });
    return with_alpha(multiply_add(detail, this->amount, colour_of(pixel)), pixel.w);
  }
};
