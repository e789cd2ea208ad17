"""How near a result must come to its reference, in units of the full range.

An error is what remains beyond rounding to the result's depth, so 0 means rounded to nearest.
Each bound is 2 to 4 times the worst error of either engine, unless it gives another reason.
"""

import numpy as np

from tests.filters.pictures import has_alpha, premultiplied, unit

LEVEL = 1 / 255

# What float32 arithmetic costs, at any depth. It grows with the largest value of the result.
_ARITHMETIC = {
    0: "canny crop cutout fill flip invert median morphology otsu posterize threshold"
    " stabilize temporal_denoise",
    2e-7: "brightness_contrast sepia",
    4e-7: "clahe curves emboss equalize grayscale lut pixelate sobel",
    8e-7: "tone tone_map white_balance",
    1e-6: "gaussian_blur laplacian local_contrast",
    2e-6: "convolve defringe dehaze denoise exposure overlay resize unsharp_mask",
    3e-6: "hue_saturation levels",
    6e-6: "box_blur lens_blur motion_blur",
    1e-5: "auto_levels deconvolve",
    2e-5: "bilateral color_grade nl_means vignette",
    4e-5: "grain guided kuwahara swirl",
    5e-5: "color_mixer rotate",
    0.75 * LEVEL: "colormap",  # its tables hold whole levels
    2.5e-4: "lens_correction perspective",  # a float32 holds a far position less closely
    6e-4: "heal",  # far parts of a rim count in groups, which the CPU also interpolates
}
ARITHMETIC = {name: bound for bound, names in _ARITHMETIC.items() for name in names.split()}

# Shortcuts for opaque 8-bit images: the error that each adds, and the share of values it may reach.
_SHORT_GAUSSIAN = {"gaussian_blur": (0.25 * LEVEL, 0.1), "unsharp_mask": (0.49 * LEVEL, 0.06)}
_OPENCV_INTEGERS = {
    "grayscale": (0.2 * LEVEL, 0.03),
    "sepia": (0.45 * LEVEL, 0.15),
    # OpenCV rounds the distances between patches, and drops small weights.
    "nl_means": (4 * LEVEL, 0.3),
}
# A Gaussian wider than this σ is taken on a reduced image.
_REDUCED_GAUSSIAN = {
    "cpu": (8, {"gaussian_blur": 8e-5, "unsharp_mask": 8e-5}),
    "cuda": (4, {"gaussian_blur": 8e-4, "unsharp_mask": 4e-4}),
}


def _shortcut(filter, result, engine):
    name, is_bytes = filter.name, result.dtype == np.uint8
    of_bytes = _SHORT_GAUSSIAN | (_OPENCV_INTEGERS if engine.name == "cpu" else {})
    if name in of_bytes and is_bytes and not has_alpha(result):
        return of_bytes[name]
    widest, reduced = _REDUCED_GAUSSIAN[engine.name]
    if name in reduced and filter.sigma > widest:
        return reduced[name], 1
    if name == "tone_map" and filter.operator == "sigmoid":
        return 3e-5, 1  # through Oklab and back, as the colour filters
    if name == "clahe":
        # The tables and their blend are each rounded to a level of the histogram.
        return (LEVEL if is_bytes else 1 / 65535), 1
    if name == "equalize" and not is_bytes:
        # An entry of the table that is halfway between two levels may become either.
        return 1 / 65535, 0.01
    if name == "rotate" and filter.degrees % 90 and max(result.shape) > 500:
        # A float32 holds a far position less closely.
        return 1.2e-4, 0.01
    if name == "heal" and any(0.3 < spot.radius < 1 for spot in filter.spots):
        # All that the picture holds of this rim is far away, so it counts in a few groups.
        return 0.8 * LEVEL, 0.3
    return 0, 0


def measure(result, wanted, filter, engine):
    """The worst error and its bound, then the share of values beyond arithmetic and its bound."""
    is_moved = filter.name == "rotate" and filter.degrees % 90 == 0
    arithmetic = 0 if is_moved else ARITHMETIC[filter.name] * np.clip(np.abs(wanted).max(), 1, 100)
    if result.dtype == np.float32:
        rounding = np.spacing(np.abs(result)).astype(float) / 2
    else:
        wanted, rounding = np.clip(wanted, 0, 1), 0.5 / np.iinfo(result.dtype).max
    nearest = np.clip(wanted, unit(result) - rounding, unit(result) + rounding)
    errors = np.abs(premultiplied(nearest) - premultiplied(wanted))
    added, share = _shortcut(filter, result, engine)
    return errors.max(), arithmetic + added, np.mean(errors > arithmetic), share


def assert_near(result, wanted, filter, depth, engine):
    """`wanted` is over 0…1. With alpha, colours are compared premultiplied."""
    assert result.shape == wanted.shape, filter
    assert result.dtype == depth
    assert np.isfinite(result).all(), filter
    error, allowed, share, allowed_share = measure(result, wanted, filter, engine)
    report = (
        f"{filter} on {engine.name}, {depth} {result.shape}: off by {error:.2e}, allowed "
        f"{allowed:.2e}; {share:.3%} of values are beyond arithmetic, allowed {allowed_share:.3%}"
    )
    assert error <= allowed, report
    assert share <= allowed_share, report
