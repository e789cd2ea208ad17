#include "framework/blend.cuh"
#include "framework/pixels.cuh"

// Source-over with a blend mode, as in W3C's Compositing and Blending Level 1.
KERNEL lay_over(const Arguments arguments) {
  const auto [x, y] = thread_position(arguments);
  if (!inside(arguments.target, x, y)) return;
  float4 below = arguments.source.load(x, y);
  const int column = x - arguments.left, row = y - arguments.top;
  if (column >= 0 && row >= 0 && inside(arguments.over, column, row)) {
    const float4 above = arguments.over.load(column, row), start = made_finite<decltype(arguments.source)>(below);
    const float alpha = Arguments::has_alpha ? __saturatef(above.w) : 1.0f, both = alpha + start.w * (1.0f - alpha);
    float3 colour = colour_of(above);
    if constexpr (Arguments::converts) colour = arguments.convert(colour);
    colour = mix(colour, blending::blended<Arguments::blend, Arguments::overshoots>(colour_of(start), colour), start.w);
    // A missing value hides nothing.
    if (alpha > 0.0f && is_finite(above.x + above.y + above.z + above.w))
      below = with_alpha(colour_of(start) * (1.0f - alpha / both) + colour * (alpha / both), both);
  }
  arguments.target.store(x, y, below);
}
