"""The settings at which every filter is tested, and how near a result must come."""

import numpy as np

from culens.filters.framework.registry import built_in_filters
from culens.stack import parse_step
from tests.filters.pictures import premultiplied, unit

# Both sides of each point at which an engine changes its algorithm, and telling combinations.
_SPECIAL = {
    "levels": ["black=0.2,white=0.9,gamma=10"],
    "curves": ["points=0.2 0.9; 0.7 0.1", "points=0 0; 0.1 0.5; 0.15 0.5; 0.6 0.2; 1 1"],
    "clahe": ["tiles=4", "tiles=5,clip_limit=40"],
    "hue_saturation": ["hue=75,saturation=0.4"],
    "gaussian_blur": [f"sigma={sigma}" for sigma in (0.3, 1, 4, 4.1, 8, 8.1, 16.5, 50)],
    "box_blur": [f"radius={radius}" for radius in (1, 2, 10, 11, 50)],
    "lens_blur": ["radius=2", "radius=3"],
    "motion_blur": ["angle=90,length=31", "angle=33,length=18.5"],
    "median": [f"radius={radius}" for radius in (1, 3, 4, 7)],
    "bilateral": [f"radius={radius}" for radius in (3, 4, 7, 15)],
    "guided": ["radius=30,epsilon=1e-6", "radius=30"],
    "nl_means": ["strength=0.15,patch_radius=2,search_radius=3"],
    "unsharp_mask": ["sigma=12,amount=3", "threshold=0.05"],
    "convolve": ["matrix=1 2; 3 4", "matrix=" + "; ".join(["1 -2 3 0 1 " * 3] * 15)],
    "canny": ["sigma=5,low=0.01,high=0.05"],
    "morphology": [f"radius={radius}" for radius in (2, 10, 12, 13, 50)],
    "rotate": ["degrees=180", "degrees=-90", "degrees=-33,fit=crop"],
    "crop": ["x=3,y=5,width=41,height=17", "x=100,y=40,width=500"],
    "resize": ["width=64", "height=75", "long_edge=99", "width=20,height=90", "scale=0.001"],
}
_SPECIAL["resize"] += [f"scale=0.6,method={m}" for m in ("bilinear", "bicubic")]
_SPECIAL["resize"] += ["scale=3,method=nearest"]
_IDENTICAL = {"median", "morphology", "flip", "crop"}
# A pixel at a step of these filters may round to either side, so 99.9% of values must agree.
_STEPPED = {"canny", "threshold", "posterize", "otsu"}


def typical(kind):
    """A setting that visibly changes a small image."""
    if kind.changes_size and kind.name != "rotate":
        return parse_step(f"{kind.name}:{_SPECIAL[kind.name][0]}").filter
    return kind(**kind.example)


def settings(kind):
    """The typical one, each parameter at both ends, each choice, and the special ones."""
    usual = typical(kind)
    found = [usual, kind()]
    for parameter in kind.parameters:
        values = {"bool": (False, True), "choice": parameter.choices}.get(parameter.kind, ())
        if parameter.is_numeric and not (kind.changes_size and kind.name != "rotate"):
            values = parameter.minimum, parameter.maximum
        found += [usual.changed(**{parameter.name: value}) for value in values]
    found += [parse_step(f"{kind.name}:{text}").filter for text in _SPECIAL.get(kind.name, ())]
    return list(dict.fromkeys(found))


def by_name():
    return {kind.name: kind for kind in built_in_filters()}


def tolerance(filter, depth, largest=1.0):
    """In units of the full range."""
    name, level = filter.name, 1 / 255
    if name in _IDENTICAL or (name == "rotate" and filter.degrees % 90 == 0):
        return 0
    if name in ("clahe", "resize"):
        return 2 * level
    gain = 1 + filter.amount if name == "unsharp_mask" else 1
    if depth == "uint8":
        return gain * level
    if name == "guided":
        return 3e-3
    is_wide = name in ("gaussian_blur", "unsharp_mask") and filter.sigma > 4
    return gain * (2e-3 if is_wide else 2e-4) * max(1.0, largest)


def assert_near(result, wanted, filter, depth):
    """`wanted` is over 0…1. With alpha, colours are compared premultiplied."""
    assert result.shape == wanted.shape, filter
    assert result.dtype == depth
    wanted = wanted if depth == "float32" else np.clip(wanted, 0, 1)
    error = np.abs(premultiplied(unit(result)) - premultiplied(wanted))
    assert np.isfinite(error).all(), filter
    if filter.name == "nl_means":
        assert np.mean(error**2) <= 1e-4, f"{filter} is below 40 dB"
        return
    # The slack is float32's own rounding of a difference.
    allowed = tolerance(filter, depth, np.abs(wanted).max()) + 1e-7
    beyond = np.mean(error > allowed)
    assert beyond <= (0.001 if filter.name in _STEPPED else 0), (
        f"{filter}: {beyond:.3%} of values are off, by up to {error.max() * 255:.3f} levels"
    )
