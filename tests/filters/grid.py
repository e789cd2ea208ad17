"""The settings at which every filter is tested."""

import json

from culens.edit.step import parse_step
from culens.filters.registry import built_in_filters

# Both sides of each point at which an engine changes its algorithm, and telling combinations.
_SPECIAL = {
    "levels": ["black=0.2,white=0.9,gamma=10"],
    "curves": [
        "points=0.2 0.9; 0.7 0.1",
        "points=0 0; 0.1 0.5; 0.15 0.5; 0.6 0.2; 1 1",
        "channel=luminance,points=0 1; 1 0",
    ],
    "tone_map": [
        "operator=sigmoid,contrast=0.5",
        "operator=sigmoid,contrast=4",
        "operator=camera,contrast=4",
    ],
    "deconvolve": [f"sigma={sigma},iterations=3" for sigma in (0.6, 1, 1.6, 2.1, 2.2)],
    "defringe": ["radius=2,threshold=0.4", "radius=16"],
    "perspective": ["corners=-0.2 -0.1; 0.6 0.3; 0.7 0.8; 0.1 1.3", "corners=1 0; 1 1; 0 1; 0 0"],
    "lens_correction": ["distortion=-0.4"],
    "clahe": ["tiles=4", "tiles=5,clip_limit=40"],
    "hue_saturation": ["hue=75,saturation=0.4"],
    "gaussian_blur": [f"sigma={sigma}" for sigma in (0.3, 1, 4, 4.1, 8, 8.1, 16.5, 31.9, 32, 50)],
    "box_blur": [f"radius={radius}" for radius in (1, 2, 6, 7, 10, 11, 50, 128, 129)],
    "lens_blur": ["radius=2", "radius=3"],
    "motion_blur": ["angle=90,length=31", "angle=33,length=18.5"],
    "median": [f"radius={radius}" for radius in (1, 3, 4, 7, 8)],
    "bilateral": [f"radius={radius}" for radius in (2, 3, 4, 7, 15)],
    "guided": ["radius=30,epsilon=1e-6", "radius=30"],
    "nl_means": ["strength=0.15,patch_radius=2,search_radius=3"],
    "unsharp_mask": ["sigma=12,amount=3", "threshold=0.05"],
    "convolve": ["matrix=1 2; 3 4", "matrix=" + "; ".join(["1 -2 3 0 1 " * 3] * 15)],
    "canny": ["sigma=5,low=0.01,high=0.05"],
    "morphology": [f"radius={radius}" for radius in (2, 10, 15, 16, 50)],
    "rotate": ["degrees=180", "degrees=-90", "degrees=-33,fit=crop"],
    "crop": ["x=3,y=5,width=41,height=17", "x=100,y=40,width=500"],
    "resize": ["width=64", "height=75", "long_edge=99", "width=20,height=90", "scale=0.001"],
}
_SPECIAL["resize"] += [f"scale=0.6,method={m}" for m in ("bilinear", "bicubic")]
_SPECIAL["resize"] += ["scale=3,method=nearest"]

_DISC = {"centre": [0.4, 0.17], "radius": 0.09, "from": [0.7, 0.2]}
_WIRE = {"points": [[-0.1, 0.02], [0.5, 0.2], [1.1, 0.1]], "radius": 0.025, "from": [0.5, 0.19]}
_SPOTS = [
    [_DISC | {"softness": 0}],
    [_DISC | {"softness": 1, "mode": "clone"}],
    [_WIRE | {"softness": 0}],
    # They overlap, and copy from each other and from themselves.
    [_DISC, _WIRE, _DISC | {"centre": [0.72, 0.2]}, _DISC | {"from": [0.1, 0.1], "mode": "clone"}],
    # Over each corner, with patches partly and wholly outside.
    [_DISC | {"centre": [0, 0]}, _DISC | {"centre": [1, 0.36], "from": [0.02, 0.02]}],
    [_DISC | {"from": [-9, 40]}, _DISC | {"centre": [3, -2]}],
    [_DISC | {"radius": radius, "softness": 0} for radius in (0, 1e-4, 0.006)],
    [_DISC | {"radius": 0.45}],
    [_DISC | {"radius": 50}],
]
_SPECIAL["heal"] = [f"spots={json.dumps(spots)}" for spots in _SPOTS]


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
