// A level of patch_match.py's pyramid.
#pragma once
#include "framework/pixels.cuh"

constexpr int cell = 4, side = 8, area = 64, white = 2040;
constexpr int most_rounds = 8, patches_a_level = 24000, most_shift = 64 * area, kept_shift = 60, known_weight = 8;

struct Guide {
  enum { touched = 1, hole = 2 };
  int values[4], flags;
};

struct Match {
  enum { unused, unmatched, matched };
  int state, x, y, trust, shift[3];
};

template <typename Members>
struct Level : Members {
  DEVICE Guide at(int x, int y) const {
    const int2 word = this->pixels[(long long)y * this->width + x];
    return {{word.x & 65535, word.x >> 16, word.y & 65535, word.y >> 16 & 4095}, word.y >> 28};
  }
  DEVICE void set(int x, int y, const Guide& pixel) const {
    const int* values = pixel.values;
    this->pixels[(long long)y * this->width + x] = {values[0] | values[1] << 16, values[2] | values[3] << 16 | pixel.flags << 28};
  }

  DEVICE int columns() const { return (this->width + cell - 1) / cell + 1; }
  DEVICE bool has_patch(int column, int row) const {
    return column >= 0 && row >= 0 && column < columns() && row <= (this->height + cell - 1) / cell;
  }
  DEVICE Match& match(int column, int row) const {
    return reinterpret_cast<Match*>(this->matches)[(long long)row * columns() + column];
  }
  DEVICE int2 corner(int x, int y) const { return {clamp(x, 0, this->width - side), clamp(y, 0, this->height - side)}; }
  DEVICE int rounds() const { return clamp(patches_a_level / max(*this->count, 1), 1, most_rounds); }

  // Calls it with the weight and the match of each of the four patches over a pixel.
  template <typename Vote>
  DEVICE void votes(int x, int y, const Vote& vote) const {
    auto tent = [](int place, int next) { return next ? 1 + 2 * (place % cell) : 7 - 2 * (place % cell); };
    for (int i = 0; i < 4; ++i) {
      const Match own = match(x / cell + i % 2, y / cell + i / 2);
      if (own.state == Match::matched) vote(tent(x, i % 2) * tent(y, i / 2) * own.trust, own);
    }
  }
};
