template <typename Members>
struct Sobel : Members {
  DEVICE float operator()(const float (&around)[3][3]) const {
    // Written as smoothed rows and columns, which neighbouring pixels of a thread share.
    auto row = [&](int y) { return fmaf(around[y][1], 2.0f, around[y][0] + around[y][2]); };
    auto column = [&](int x) { return fmaf(around[1][x], 2.0f, around[0][x] + around[2][x]); };
    const float across = column(2) - column(0), down = row(2) - row(0);
    return fast_sqrt(fmaf(across, across, down * down)) * (0.25f * this->gain);
  }
};
