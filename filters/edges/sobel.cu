template <typename Members>
struct Sobel : Members {
  DEVICE float operator()(const float (&around)[3][3], float unit = 1.0f) const {
    // Written as differences, which neighbouring pixels of a thread share.
    auto row = [&](int y) { return around[y][2] - around[y][0]; };
    auto column = [&](int x) { return around[2][x] - around[0][x]; };
    const float across = fmaf(row(1), 2.0f, row(0) + row(2)), down = fmaf(column(1), 2.0f, column(0) + column(2));
    return fast_sqrt(fmaf(across, across, down * down)) * (0.25f * unit * this->gain);
  }
};
