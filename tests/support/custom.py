"""Custom filters for tests."""

import numpy as np

from culens.filters.custom.folders import own_folder

SHIFT = """\
// Moves the image to the right.

parameter int shift = 2;     // -9 to 9 px: How far.
parameter float gain = 1.f;  // 0 to 2
parameter bool dark = false; // Halves the light.

float4 filter(Image image, int x, int y) {
  float4 pixel = image(x - shift, y);
  return pixel * make_float4(gain, gain, gain, 1) * (dark ? 0.5f : 1);
}
"""
WILD = SHIFT.replace("  return", "  if (shift == 9) *(volatile int*)(1LL << 44) = x;\n  return")


def save_filter(name, text=SHIFT, encoding="utf-8"):
    own_folder().mkdir(parents=True, exist_ok=True)
    (path := own_folder() / f"{name}.cu").write_bytes(text.encode(encoding))
    return path


def save_functions(body, head="gain=(0, 2)"):
    own_folder().mkdir(parents=True, exist_ok=True)
    text = f"import culens\n@culens.python_filter({head})\ndef own(image, gain=1.0):\n    {body}\n"
    (own_folder() / "mine.py").write_text(text, "utf-8")


def shifted(pixels, shift):
    return pixels[:, (np.arange(pixels.shape[1]) - shift).clip(0, pixels.shape[1] - 1)]
