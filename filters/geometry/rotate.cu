template <typename Members>
struct Affine : Members {
  DEVICE float2 operator()(float x, float y) const {
    const auto& matrix = this->matrix;
    return {fmaf(matrix[0], x, fmaf(matrix[1], y, matrix[2])), fmaf(matrix[3], x, fmaf(matrix[4], y, matrix[5]))};
  }
};
