// As patch_match.py, bit for bit. A search changes one colour of a chessboard of patches and reads
// the other, and a vote writes only the hole and reads only the rest, so there are no races.
#include "algorithms/patch_match.cuh"

// Keeps the first of the cheapest candidates for one patch.
template <typename Pixels>
struct Choice {
  const Pixels& level;
  int2 corner;
  Match beside[4] = {}, best = {Match::unmatched};
  long long cost = 0;

  DEVICE void consider(int across, int down) {
    const int2 source = level.corner(corner.x + across, corner.y + down);
    across = source.x - corner.x, down = source.y - corner.y;
    if (best.state == Match::matched && across == best.x && down == best.y) return;
    int sums[4] = {}, total = 0, flags = 0;
    long long squares = 0;
#pragma unroll 2
    for (int y = 0; y < side; ++y) {
#pragma unroll
      for (int x = 0; x < side; ++x) {
        const Guide own = level.at(corner.x + x, corner.y + y), theirs = level.at(source.x + x, source.y + y);
        const int weight = own.flags & Guide::hole ? 1 : known_weight;
        int square = 0;
#pragma unroll
        for (int c = 0; c < 4; ++c) {
          const int difference = own.values[c] - theirs.values[c];
          sums[c] += difference * weight, square += difference * difference;
        }
        flags |= theirs.flags, total += weight, squares += square * weight;
      }
    }
    if (flags) return;
    int factor = 64 + (abs(across) + abs(down)) * 128ll / max(level.width, level.height);
    for (const Match& other : beside) factor += 8 * (other.state == Match::matched && (other.x != across || other.y != down));
    long long own = 4 * total * squares + area * total * total;
    for (int c = 0; c < 3; ++c) own -= 3ll * sums[c] * sums[c];
    if (best.state == Match::matched && own * factor >= cost) return;
    cost = own * factor, best = {Match::matched, across, down, total / area};
    for (int c = 0; c < 3; ++c) best.shift[c] = clamp(sums[c] * kept_shift / total, -most_shift, most_shift);
  }
};

KERNEL halve_level(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.level, x, y)) return;
  const auto& below = arguments.below;
  Guide mean = {};
  int known = 0, brightness[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const Guide pixel = below.at(min(2 * x + i % 2, below.width - 1), min(2 * y + i / 2, below.height - 1));
    for (int c = 0; c < 4; ++c) mean.values[c] += pixel.values[c];
    known += !(pixel.flags & Guide::hole), mean.flags |= pixel.flags & Guide::touched;
    brightness[i] = pixel.values[0] + pixel.values[1] + pixel.values[2];
  }
  for (int& value : mean.values) value = (value + known / 2) / max(known, 1);
  if (arguments.adds_texture && known == 4) {
    const int detail = (abs(brightness[0] - brightness[3]) + abs(brightness[1] - brightness[2])) >> 2;
    mean.values[3] = min(mean.values[3] + detail, white);
  }
  if (!known) mean.flags |= Guide::hole;
  arguments.level.set(x, y, mean);
}

KERNEL enlarge_hole(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.level, x, y)) return;
  const auto& above = arguments.above;
  Guide mean = {{8, 8, 8, 8}, arguments.level.at(x, y).flags};
  if (!(mean.flags & Guide::hole)) return;
  for (int i = 0; i < 4; ++i) {
    const int column = x / 2 + i % 2 * (x % 2 * 2 - 1), row = y / 2 + i / 2 * (y % 2 * 2 - 1);
    const Guide pixel = above.at(clamp(column, 0, above.width - 1), clamp(row, 0, above.height - 1));
    for (int c = 0; c < 4; ++c) mean.values[c] += pixel.values[c] * (i % 2 ? 1 : 3) * (i / 2 ? 1 : 3);
  }
  for (int& value : mean.values) value >>= 4;
  arguments.level.set(x, y, mean);
}

KERNEL inherit_matches(const Arguments arguments) {
  const auto [column, row] = thread_position(arguments);
  const auto& level = arguments.level;
  if (!level.has_patch(column, row)) return;
  Choice<decltype(Arguments::level)> choice = {level, level.corner(column * cell - cell, row * cell - cell)};
  int flags = 0;
#pragma unroll 16
  for (int i = 0; i < area; ++i) flags |= level.at(choice.corner.x + i % side, choice.corner.y + i / side).flags;
  if (!flags) return;
  atomicAdd(level.count, 1);
  const Match parent = arguments.above.match(column / 2, row / 2);
  if (parent.state == Match::matched) choice.consider(2 * parent.x, 2 * parent.y);
  level.match(column, row) = choice.best;
}

KERNEL search_matches(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int row = position.y, column = 2 * position.x + (row + arguments.half) % 2;
  const auto& level = arguments.level;
  if (arguments.turn >= level.rounds() || !level.has_patch(column, row)) return;
  const Match own = level.match(column, row);
  if (own.state == Match::unused) return;
  auto neighbour = [&](int i, int distance) {
    const int step = i % 2 ? distance : -distance, x = column + (i < 2) * step, y = row + (i >= 2) * step;
    return level.has_patch(x, y) ? level.match(x, y) : Match{};
  };
  Choice<decltype(Arguments::level)> choice = {level, level.corner(column * cell - cell, row * cell - cell)};
#pragma unroll
  for (int i = 0; i < 4; ++i) choice.beside[i] = neighbour(i, 1);

  const bool jumps_far = level.rounds() > 2 || own.state != Match::matched;
  for (int i = -9, radius = max(level.width, level.height); radius; ++i) {
    Match other = i == -9 || i >= 0 ? own : neighbour((i + 8) % 4, i < -4 ? 1 : 3 + arguments.turn % 3 * 4);
    if (i >= 0) {
      unsigned bits = column * 0x9E3779B1u + row * 0x85EBCA77u + i * 0x27D4EB2Fu + arguments.salt * 0xC2B2AE3Du;
      bits = (bits ^ bits >> 16) * 0x7FEB352Du, bits = (bits ^ bits >> 15) * 0x846CA68Bu, bits ^= bits >> 16;
      other.x += int((bits & 65535) * (2ll * radius + 1) >> 16) - radius;
      other.y += int((bits >> 16) * (2ll * radius + 1) >> 16) - radius;
      other.state = jumps_far || radius <= 2 ? Match::matched : Match::unmatched;
      radius >>= 1;
    }
    if (other.state == Match::matched) choice.consider(other.x, other.y);
  }
  level.match(column, row) = choice.best;
}

KERNEL vote_in_hole(const Arguments arguments) {
  const int2 position = thread_position(arguments);
  const int x = position.x, y = position.y;
  const auto& level = arguments.level;
  if (arguments.turn >= level.rounds() || !inside(level, x, y)) return;
  Guide mean = {{}, level.at(x, y).flags};
  if (!(mean.flags & Guide::hole)) return;
  int share = 0;
  level.votes(x, y, [&](int weight, const Match& match) {
    const Guide pixel = level.at(x + match.x, y + match.y);
    for (int c = 0; c < 4; ++c) mean.values[c] += (pixel.values[c] * area + (c < 3 ? match.shift[c] : 0)) * weight;
    share += weight * area;
  });
  if (!share) return;
  for (int& value : mean.values) value = min((max(value, 0) + share / 2) / share, white);
  level.set(x, y, mean);
}
