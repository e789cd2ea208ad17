// Each window fits a line, value * slope + offset. A pixel takes the mean of its windows' lines.

// Beside a value whose square overflows the line is the identity, so each pixel stays.
constexpr float overflowing = 1e22f;

template <typename Members>
struct Slopes : Finisher<Members, Slopes<Members>> {
  DEVICE float4 finish(int x, int y, float4 mean_square) const {
    const float4 mean = this->means.load(x, y);
    float4 slope = mean_square - mean * mean;
#pragma unroll
    for (int c = 0; c < 4; ++c) {
      const float variance = fmaxf(channel(slope, c), 0.0f);
      const bool overflows = channel(mean_square, c) > overflowing;
      channel(slope, c) = overflows ? 1.0f : __fdividef(variance, variance + this->epsilon);
    }
    return slope;
  }
};

template <typename Members>
struct Offsets : Derived<Members, decltype(Members::means)::channels> {
  DEVICE float4 load(int x, int y) const {
    float4 mean = this->means.load(x, y);
#pragma unroll
    for (int c = 0; c < 3; ++c)
      if (channel(mean, c) * channel(mean, c) > overflowing) channel(mean, c) = 0.0f;
    return mean - this->slopes.load(x, y) * mean;
  }
};

template <typename Members>
struct Fitted : Finisher<Members, Fitted<Members>> {
  DEVICE float4 finish(int x, int y, float4 offset) const {
    // Rounded to 16 bits wherever it was kept, so that the result does not depend on the target.
    const float4 slope = Format<ushort4>::unpack(Format<ushort4>::pack(this->slopes.load(x, y)));
    return from_weighted(this->target, slope * sample_weighted(this->source, x, y) + offset);
  }
};
