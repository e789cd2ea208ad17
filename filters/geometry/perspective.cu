template <typename Members>
struct Projective : Members {
  DEVICE float2 operator()(int column, int row) const {
    const auto& m = this->matrix;
    const float x = column + 0.5f, y = row + 0.5f, scale = fast_reciprocal(fmaxf(fmaf(m[6], x, fmaf(m[7], y, m[8])), 1e-6f));
    auto centred = [&](float position, int length) { return fminf(fmaxf(fmaf(position, scale, -0.5f), -2.0f), length + 1.0f); };
    return {centred(fmaf(m[0], x, fmaf(m[1], y, m[2])), this->width), centred(fmaf(m[3], x, fmaf(m[4], y, m[5])), this->height)};
  }
};
