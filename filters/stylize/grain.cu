template <typename Members>
struct Grain : Members {
  // MurmurHash3's last step.
  static DEVICE unsigned mixed(unsigned bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
  }

  DEVICE float noise(unsigned x, unsigned y) const {
    const unsigned bits = mixed(x + mixed(y + mixed(this->seed)));
    return (float((bits >> 16) + (bits & 65535)) - 65535.0f) * (2.4494897f / 65536);
  }

  DEVICE float3 operator()(float3 colour, const Site& site) const {
    const float x = site.x * this->per_pixel, y = site.y * this->per_pixel;
    const unsigned left = x, top = y;
    const float across = x - floorf(x), down = y - floorf(y);
    auto along = [&](unsigned row) { return mix(noise(left, row), noise(left + 1, row), across); };
    const float variance = (1.0f - 2.0f * across * (1.0f - across)) * (1.0f - 2.0f * down * (1.0f - down));
    const float grain = mix(along(top), along(top + 1), down) * rsqrtf(variance);
    const float luma = __saturatef(site.luma(colour));
    return colour + grain * this->amount * (0.25f + 3.0f * luma * (1.0f - luma));
  }
};
