"""Masks and pictures that several tests use."""

import numpy as np

import culens
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.engine.sinks import Screen
from culens.render.renderer import (
    Pane,
    Renderer,
    Request,
    Result,
    Sinks,
    scaled_stack,
    scaled_traits,
)
from culens.render.sources import Still

LINEAR = {"kind": "linear", "from": [0.3, 0.1], "to": [0.55, 0.45]}
RADIAL = {"kind": "radial", "centre": [0.4, 0.3], "radii": [0.3, 0.12], "degrees": 25}
RANGE = {"kind": "range", "channel": "lightness", "stops": [0.4, 0.6, 0.7, 0.9]}
BRUSH = {
    "kind": "brush",
    "strokes": [
        {"points": [[0.1, 0.1], [0.8, 0.5], [0.8, 0.1], [0.1, 0.5]], "radius": 0.06, "flow": 0.6},
        {"points": [[0.45, 0.3]], "radius": 0.2, "softness": 1, "flow": 0.5},
        {"points": [[0.5, -0.2], [0.5, -0.2], [0.4, 0.9]], "radius": 0.03, "erase": True},
        {"points": [[0.2, 0.4], [0.7, 0.42]], "radius": 0.021, "softness": 0, "flow": 0.3},
    ],
}
SPOT = {"kind": "radial", "centre": [0.52, 0.33], "radii": [0.05, 0.03]}
BLURS = [
    "gaussian_blur:sigma=2",
    "gaussian_blur:sigma=9",
    "box_blur:radius=12",
    "lens_blur:radius=7",
    "motion_blur:length=20,angle=30",
    "pixelate:size=7",
]


def mask(*parts, **rest):
    return {"parts": list(parts), **rest}


def every_stage(plane):
    """A stack that launches each kernel of masks, given a file or an array."""
    return (
        culens.Step(
            "exposure:stops=1", mask=mask(BRUSH, RANGE, refine={"radius": 0.2}, feather=0.1)
        ),
        culens.Step("crop:x=1,y=2"),
        culens.Step("median:radius=1", blend="hue", mask="above"),
        culens.Step("sobel", mask=mask(SPOT | {"centre": [0, 0]}, feather=0.005)),
        culens.Step("sepia", mask=plane),
        culens.Step("box_blur:radius=12", mask="above", invert_mask=True),
        culens.Step("invert", mask=mask(LINEAR, feather=0.01, invert=True)),
    )


def colours(width=93, height=61, channels=3, dtype=np.float32, seed=1):
    values = np.random.default_rng(seed).uniform(0.02, 1, (height, width, channels))
    return (values * (1 if np.dtype(dtype).kind == "f" else np.iinfo(dtype).max)).astype(dtype)


def whiten(given, **options):
    return culens.Step("curves:points=0 1; 1 1", mask=given, space="source", **options)


def values_of(engine, given, pixels, *before):
    """What a mask is worth at each pixel, learnt from how far its step moves that to white."""
    below, above = (
        culens.apply(pixels, *before, *last, engine=engine.name) for last in ([], [whiten(given)])
    )
    below, above = (getattr(each, "pixels", each).astype(float) for each in (below, above))
    channel = np.abs(1 - below).argmax(axis=2)[..., None]
    return np.take_along_axis((above - below) / (1 - below), channel, axis=2)[..., 0]


class Viewer:
    """Draws as a window does, and remembers what ran."""

    def __init__(self, engine, pixels):
        self.renderer, self.image = Renderer(engine), culens.Image(pixels)
        self.source = Still(self.image)

    def pane(self, *steps, **options):
        return Pane(self.source, steps, **options)

    def draw(self, *panes):
        """Gives each pane's RGBA bytes."""
        frames, sinks = [], {}
        for index, pane in enumerate(panes):
            traits = scaled_traits(traits_of(self.image), pane.scale)
            size = result_traits(scaled_stack(pane.stack, pane.scale), traits).size
            frames.append(np.zeros((*size[::-1], 4), np.uint8))
            sinks[index] = Screen(frames[-1].ctypes.data, size, on_device=False)
        self.renderer.render(result := Result(Request(panes)), Sinks(sinks))
        self.ran = [[each.indices for each in out.timings] for out in result.outputs.values()]
        return frames

    def ask(self, pane, probe):
        self.renderer.render(result := Result(Request((pane,), probes=(probe,))), Sinks({}))
        return result.answers[probe]
