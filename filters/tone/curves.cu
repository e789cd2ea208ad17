template <typename Members>
struct Curves : Members {
  DEVICE float3 operator()(float3 colour, const Site&) const {
    auto curve = [&](int channel, float value) {
      if (this->channel != 0 && this->channel != channel) return value;
      value = fminf(fmaxf(value, __ldg(this->starts)), __ldg(this->starts + this->pieces));
      int piece = 0;
      for (int next = 1; next < this->pieces; ++next) piece += value >= __ldg(this->starts + next);
      const float offset = value - __ldg(this->starts + piece);
      const float4 cubic = __ldg(this->cubics + piece);
      return fmaf(fmaf(fmaf(cubic.w, offset, cubic.z), offset, cubic.y), offset, cubic.x);
    };
    return {curve(1, colour.x), curve(2, colour.y), curve(3, colour.z)};
  }
};
