template <typename Members>
struct Vignette : Members {
  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const float across = fmaf(2 * site.x + 1, __fdividef(1.0f, site.width), -1.0f);
    const float down = fmaf(2 * site.y + 1, __fdividef(1.0f, site.height), -1.0f);
    const float distance = fast_sqrt(fmaf(across, across, down * down) * 0.5f);
    const float way = __saturatef(__fdividef(distance - this->radius, this->softness));
    return colour * fmaf(way * way * fmaf(way, -2.0f, 3.0f), -this->amount, 1.0f);
  }
};
