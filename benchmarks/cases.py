"""The cases on which culens meets its peers, each with OpenCV's way to the same result."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator

from culens.model.samples import Array

_EDGE = {"borderType": cv2.BORDER_REPLICATE}
SIGMA_COLOR = 0.1
CORNERS = (0.1, 0.02), (0.9, 0.05), (1, 1), (0, 0.95)
FIVE_STEPS = (
    "exposure:stops=0.5",
    "bilateral:radius=3",
    "unsharp_mask:sigma=3",
    "curves",
    "vignette",
)
_POINTS = (
    "exposure:stops=0.5",
    "brightness_contrast:brightness=0.02,contrast=0.1",
    "curves:points=0 0; 0.25 0.2; 0.75 0.8; 1 1",
    "sepia:amount=0.3",
    "levels:black=0.05,white=0.95,gamma=1.2",
)


class Case(NamedTuple):
    kind: str
    size: int = 0  # σ, the radius, a percentage or degrees
    target: float | None = None  # how many times faster than NPP

    @property
    def label(self) -> str:
        if not self.size:
            return "five tone and colour steps" if self.kind == "points" else self.kind
        unit = {"gaussian_blur": "σ", "resize": "%", "rotate": "°"}.get(self.kind, "r")
        return f"{self.kind} {unit} {self.size}"

    @property
    def steps(self) -> tuple[str, ...]:
        values = {
            "gaussian_blur": f"sigma={self.size}",
            "morphology": f"operation=dilate,radius={self.size}",
            "bilateral": f"radius={self.size},sigma_color={SIGMA_COLOR}",
            "nl_means": f"strength=0.04,patch_radius=3,search_radius={self.size}",
            "sobel": "gain=1",
            "convolve": "matrix=" + "; ".join(" ".join(map(str, row)) for row in self.weights),
            "resize": f"scale={self.size / 100},method={self.method}",
            "rotate": f"degrees={self.size}",
            "perspective": "corners=" + "; ".join(f"{x} {y}" for x, y in CORNERS),
            "brightness_contrast": "brightness=0.1,contrast=0.5",
            "levels": "gamma=2",
            "hue_saturation": "hue=36",
            "posterize": "levels=8",
            "auto_levels": "clip=0",
            "laplacian": "gain=1",
            "canny": "sigma=1,low=0.1,high=0.3",
            "crop": "x=16,y=16",
        }.get(self.kind, f"radius={self.size}" if self.size else "")
        return _POINTS if self.kind == "points" else (f"{self.kind}:{values}".rstrip(":"),)

    @property
    def method(self) -> str:
        """Of `resize`."""
        return "lanczos" if self.size < 100 else "bicubic"

    @property
    def weights(self) -> Array:
        """Of `convolve`."""
        side = 2 * min(self.size, 7) + 1
        return np.arange(side * side).reshape(side, side) % 5 + 1

    def is_met_by(self, result: Array, wanted: Array) -> bool:
        """culens's own tolerances."""
        if self.kind == "nl_means":
            return cv2.PSNR(result, wanted) >= 40
        return cv2.norm(result, wanted, cv2.NORM_INF) <= (self.kind not in ("median", "morphology"))


_TARGETS = {
    "gaussian_blur": {1: 2.5, 3: 3, 10: 6, 50: 30},
    "box_blur": {2: 1.5, 10: 2.5, 50: 7},
    "morphology": {2: 3, 10: 4, 50: 9},
    "sobel": {0: 1.2},
    "bilateral": {3: 5, 7: 5, 15: 5},
    "median": {1: 2.5, 2: 3.5, 3: 8, 7: 16, 25: None},
    "nl_means": {10: None},
}
CASES = [Case("points")]
CASES += [Case(kind, *entry) for kind, sizes in _TARGETS.items() for entry in sizes.items()]


def with_opencv(case: Case, pixels: Array) -> Array:
    side = 2 * case.size + 1
    match case.kind:
        case "gaussian_blur":
            taps = cv2.getGaussianKernel(8 * case.size + 1, case.size, cv2.CV_32F)
            return cv2.sepFilter2D(pixels, -1, taps, taps, **_EDGE)
        case "box_blur":
            return cv2.blur(pixels, (side, side), **_EDGE)
        case "morphology":
            return cv2.dilate(pixels, np.ones((side, side), np.uint8))
        case "sobel":
            slopes = (cv2.Sobel(pixels, cv2.CV_32F, x, 1 - x, **_EDGE) for x in (0, 1))
            return cv2.convertScaleAbs(cv2.magnitude(*slopes), alpha=1 / 4)
        case "bilateral":
            return cv2.bilateralFilter(pixels, side, 255 * SIGMA_COLOR, case.size / 2, **_EDGE)
        case "median":
            return cv2.medianBlur(pixels, side)
        case "nl_means":
            reach = case.size + 3
            around = cv2.copyMakeBorder(pixels, *[reach] * 4, cv2.BORDER_REPLICATE)
            result = cv2.fastNlMeansDenoising(around, None, 255 * 0.04, 7, side)
            return result[reach:-reach, reach:-reach]
    return _five_points(pixels)


def _five_points(pixels: Array) -> Array:
    ramp = np.arange(256) / 255
    light = np.where(ramp <= 0.04045, ramp / 12.92, ((ramp + 0.055) / 1.055) ** 2.4) * 2**0.5
    ramp = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    curve = PchipInterpolator([0, 0.25, 0.75, 1], [0, 0.2, 0.8, 1])
    ramp = (ramp - 0.5) * 4**0.1 + 0.52
    # Curves and Levels pass on what lies beyond 0…1.
    table = (curve(ramp.clip(0, 1)) + ramp - ramp.clip(0, 1)).astype(np.float32)
    sepia = np.array([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
    stretched = np.c_[0.3 * sepia + 0.7 * np.eye(3), [-0.05] * 3] / 0.9
    values = np.clip(cv2.transform(cv2.LUT(pixels, table), stretched), 0, 1)
    return cv2.convertScaleAbs(values ** np.float32(1 / 1.2), alpha=255)
