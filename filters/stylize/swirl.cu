template <typename Members>
struct Swirled : Members {
  DEVICE float2 operator()(int column, int row) const {
    const float x = column - this->centre[0], y = row - this->centre[1];
    const float depth = fmaxf(1.0f - sqrtf(x * x + y * y) / this->reach, 0.0f);
    const float turn = depth * depth * this->radians, cosine = cosf(turn), sine = sinf(turn);
    return {x * cosine + y * sine + this->centre[0], y * cosine - x * sine + this->centre[1]};
  }
};
