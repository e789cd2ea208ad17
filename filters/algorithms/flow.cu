// As in flow.py.
#include "algorithms/tents.cuh"

constexpr float largest_brightness = 100.0f, contrast = 0.05f, brightness_share = 0.05f;
constexpr float faint = 2e-4f, damping_share = 0.1f, least_damping = 0.01f, edge = 20.0f;
constexpr float alike = 0.3f, unlike = 0.44f, featureless = 1e-5f;
constexpr int detail_radius = 3, window = 4, spread = 4;

DEVICE float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
DEVICE float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
DEVICE float2 operator*(float2 a, float b) { return {a.x * b, a.y * b}; }

// 1 in the picture, and 0 a pixel beyond its edge.
template <typename Picture>
DEVICE float share_within(const Picture& picture, float2 at) {
  return __saturatef(fminf(fminf(at.x + 1.0f, picture.width - at.x), fminf(at.y + 1.0f, picture.height - at.y)));
}

template <typename Members>
struct Layers : Members {
  // The last layer stands in for later ones, and the edges repeat.
  DEVICE auto* at(int layer, int x, int y) const {
    const long long row = (long long)min(layer, this->count - 1) * this->height + clamp(y, 0, this->height - 1);
    return this->cells + row * this->width + clamp(x, 0, this->width - 1);
  }
  DEVICE auto operator()(int layer, int x, int y) const { return __ldg(at(layer, x, y)); }
  // The first cell has its centre at 0.
  DEVICE auto between(int layer, float x, float y) const {
    x = fminf(fmaxf(x, 0.0f), this->width), y = fminf(fmaxf(y, 0.0f), this->height);
    const int left = int(x), top = int(y);
    auto row = [&](int own) { return mix((*this)(layer, left, own), (*this)(layer, left + 1, own), x - left); };
    return mix(row(top), row(top + 1), y - top);
  }
  DEVICE auto enlarged(int layer, float x, float y, float scale) const {
    const float step = 1.0f / scale;
    return between(layer, (x + 0.5f) * step - 0.5f, (y + 0.5f) * step - 0.5f) * scale;
  }
};

template <typename Members>
struct Field : Derived<Members, 3> {
  DEVICE float2 at(float x, float y) const { return this->flow.enlarged(this->layer, x, y, this->scale); }
  DEVICE float within(float2 place) const { return share_within(*this, place); }
  DEVICE float4 load(int x, int y) const {
    const float2 moved = at(x, y);
    return {moved.x, moved.y, 0.0f, 1.0f};
  }
  // Where a pixel has moved to, so that it serves as the origin of a warp.
  DEVICE float2 operator()(int x, int y) const { return float2{float(x), float(y)} + at(x, y); }
  DEVICE float likeness() const { return __ldg(this->likenesses + this->layer); }
};

template <typename Cell>
DEVICE float halved(int x, int y, const Cell& cell) {
  auto taps = [](const auto& at) { return (at(-1) + at(2)) * 0.125f + (at(0) + at(1)) * 0.375f; };
  return taps([&](int j) { return taps([&](int i) { return cell(2 * x + i, 2 * y + j); }); });
}

KERNEL take_brightness(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  auto brightness = [&](int column, int row) {
    const float4 pixel = sample(arguments.source, column, row);
    const float own = (pixel.x + pixel.y + pixel.z) * (1.0f / 3.0f) * (arguments.source.channels == 4 ? pixel.w : 1.0f);
    const float bounded = fminf(fmaxf(own, -largest_brightness), largest_brightness);
    return arguments.is_linear ? sqrtf(fmaxf(bounded, 0.0f) + 1e-3f) : bounded;
  };
  *arguments.target.at(arguments.layer, x, y) = Arguments::halves ? halved(x, y, brightness) : brightness(x, y);
}

KERNEL halve_layers(const Arguments arguments) {
  const Block<Arguments> block(arguments);
  block.store(halved(block.x, block.y, [&](int x, int y) { return arguments.source(block.layer, x, y); }));
}

KERNEL take_detail(const Arguments arguments) {
  using Own = Block<Arguments>;
  const Own block(arguments);
  __shared__ float planes[1][Own::height + 2 * detail_radius][Own::width + 2 * detail_radius];
  block.template fill<detail_radius>([&](int i, int j, int x, int y) { planes[0][j][i] = arguments.source(block.layer, x, y); });
  float mean[1];
  block.template tents<detail_radius>(planes, mean);
  const float own = planes[0][threadIdx.y + detail_radius][threadIdx.x + detail_radius], detail = own - mean[0];
  block.store(detail / (1.0f + fabsf(detail) * (1.0f / contrast)) + brightness_share * own);
}

KERNEL refine_flow(const Arguments arguments) {
  using Own = Block<Arguments>;
  const Own block(arguments);
  constexpr int margin = window + 1, rows = Own::height + 2 * margin, columns = Own::width + 2 * margin;
  __shared__ float2 flows[rows][columns];
  __shared__ float errors[rows][columns], both[rows][columns], terms[5][rows - 2][columns - 2];
  block.template fill<margin>([&](int i, int j, int x, int y) {
    const float2 flow = arguments.enlarges ? arguments.flow.enlarged(block.layer, x, y, 2.0f) : arguments.flow(block.layer, x, y);
    const float own = arguments.first(block.layer, x, y), warped = arguments.second.between(block.layer, x + flow.x, y + flow.y);
    flows[j][i] = flow, errors[j][i] = warped - own, both[j][i] = warped + own;
  });
  block.template fill<window>([&](int i, int j, int x, int y) {
    const int column = x - block.left + margin, row = y - block.top + margin;
    const float2 flow = flows[row][column], at = {x + flow.x, y + flow.y};
    const float across = (both[row][column + 1] - both[row][column - 1]) * 0.25f;
    const float down = (both[row + 1][column] - both[row - 1][column]) * 0.25f, error = errors[row][column];
    const float squared = error * error + faint * faint, slope = across * across + down * down;
    const float weight = share_within(arguments.target, at) * rsqrtf(squared + slope);
    const float damping = (damping_share * squared + least_damping * slope) * (weight + 1e-3f);
    const float wanted = across * flow.x + down * flow.y - error, sideways = weight * across, upright = weight * down;
    terms[0][j][i] = sideways * across + damping, terms[1][j][i] = sideways * down, terms[2][j][i] = upright * down + damping;
    terms[3][j][i] = sideways * wanted + damping * flow.x, terms[4][j][i] = upright * wanted + damping * flow.y;
  });
  float sums[5];
  block.template tents<window>(terms, sums);
  const auto [xx, xy, yy, bx, by] = sums;
  block.store(float2{yy * bx - xy * by, xx * by - xy * bx} * (1.0f / (xx * yy - xy * xy)));
}

KERNEL adopt_flow(const Arguments arguments) {
  using Own = Block<Arguments>;
  const Own block(arguments);
  constexpr int radius = Arguments::radius;
  __shared__ float errors[5][Own::height + 2 * radius][Own::width + 2 * radius];
  auto neighbour = [&](int c, int x, int y) {
    return arguments.flow(block.layer, x + ((c == 1) - (c == 2)) * arguments.apart, y + ((c == 3) - (c == 4)) * arguments.apart);
  };
  block.template fill<radius>([&](int i, int j, int x, int y) {
    const float own = arguments.first(block.layer, x, y);
#pragma unroll
    for (int c = 0; c < 5; ++c) {
      const float2 flow = neighbour(c, x, y);
      errors[c][j][i] = fabsf(arguments.second.between(block.layer, x + flow.x, y + flow.y) - own);
    }
  });
  float costs[5], total = 0.0f;
  block.template tents<radius>(errors, costs);
  const float least = fminf(fminf(fminf(costs[0], costs[1]), fminf(costs[2], costs[3])), costs[4]) + faint;
  float2 sum = {};
#pragma unroll
  for (int c = 0; c < 5; ++c) {
    float weight = fmaxf(least / (costs[c] + faint), 0.1f);
#pragma unroll
    for (int power = 1; power < 8 * radius; power *= 2) weight *= weight;
    sum = sum + neighbour(c, block.x, block.y) * weight, total += weight;
  }
  block.store(sum * (1.0f / total));
}

KERNEL smooth_flow(const Arguments arguments) {
  const Block<Arguments> block(arguments);
  const float2 own = arguments.flow(block.layer, block.x, block.y);
  const float brightness = arguments.first(block.layer, block.x, block.y);
  float2 sum = {};
  float total = 0.0f;
#pragma unroll
  for (int i = 0; i < 9; ++i) {
    const int x = block.x + (i % 3 - 1) * spread, y = block.y + (i / 3 - 1) * spread;
    const float2 flow = arguments.flow(block.layer, x, y), apart = flow - own;
    const float other = 1.0f + edge * fabsf(arguments.first(block.layer, x, y) - brightness);
    const float weight = fast_reciprocal((apart.x * apart.x + apart.y * apart.y + 1.0f) * other);
    sum = sum + flow * weight, total += weight;
  }
  block.store(sum * (1.0f / total));
}

// A block for each layer.
KERNEL find_likeness(const Arguments arguments) {
  constexpr int threads = Arguments::threads;
  __shared__ float4 sums[threads];
  const int layer = blockIdx.x, width = arguments.flow.width, count = width * arguments.flow.height;
  float4 sum = {};
  for (int at = threadIdx.x; at < count; at += threads) {
    const int x = at % width, y = at / width;
    const float2 flow = arguments.flow(layer, x, y);
    const float own = arguments.first(layer, x, y), other = arguments.second.between(layer, x + flow.x, y + flow.y);
    sum = sum + float4{own, other, own * own + other * other, own * other};
  }
  sums[threadIdx.x] = sum;
  for (int half = threads / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] = sums[threadIdx.x] + sums[threadIdx.x + half];
  }
  if (threadIdx.x) return;
  const auto [own, other, squares, product] = sums[0] * (1.0f / count);
  const float variances = squares - own * own - other * other;
  const float mismatch = (variances - 2.0f * (product - own * other)) / (variances + featureless);
  arguments.likenesses[layer] = __saturatef((unlike - mismatch) / (unlike - alike));
}
