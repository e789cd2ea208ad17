"""Turns a stack's result into the window's frame, on the CPU and on the card."""

import functools
from typing import Any

import cv2
import numpy as np

from culens.engine.sinks import Screen, levels_of
from culens.filters.algorithms.adapters import colour_only
from culens.filters.framework import channels
from culens.filters.framework.arguments import Adapter, Picture, Record, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.strips import in_strips
from culens.filters.framework.traits import Traits
from culens.model import display
from culens.model.samples import FLOAT32, UINT8, Array, ValueRange, from_unit, to_unit

_REDUCE = kernel(__file__, "reduce_to_screen")
_HALVE = kernel(__file__, "halve_frame")


def is_shown_as_stored(traits: Traits, display_range: ValueRange) -> bool:
    return display_range == (0, 1) and not (traits.encoding.is_linear or traits.emits_light)


def present(pixels: Array, traits: Traits, shown: ValueRange, screen: Array) -> None:
    if traits.data_channel:
        pixels, traits = channels.colour_of(pixels, traits), traits._replace(data_channel=False)
    if pixels.shape[:2] != screen.shape[:2]:
        pixels = reduced(pixels, traits, (screen.shape[1], screen.shape[0]))
    pixels = displayed_bytes(pixels, traits, shown)
    if traits.alpha:
        screen[:] = channels.as_rgb(pixels)
    else:
        code = cv2.COLOR_RGB2RGBA if traits.colours == 3 else cv2.COLOR_GRAY2RGBA
        cv2.cvtColor(pixels, code, dst=screen)


def displayed_bytes(pixels: Array, traits: Traits, shown: ValueRange) -> Array:
    if is_shown_as_stored(traits, shown):
        return channels.converted(pixels, UINT8)

    def strip(rows: Array) -> Array:
        colour = display.displayed(to_unit(rows[..., : traits.colours]), traits.encoding, shown)
        if traits.emits_light:
            # The screen cannot add light, so it gets as much alpha as carries it.
            alpha = rows[..., -1:]
            light = colour * np.where(alpha == 0, 1, alpha)
            rows = np.fmax(alpha, light.max(axis=2, keepdims=True).clip(None, 1))
            colour = light / np.fmax(rows, channels.LEAST_ALPHA)
        colour = display.screen_curve(traits.encoding).encode(colour)
        return from_unit(channels.with_alpha_of(rows, colour, traits), UINT8)

    return in_strips(strip, pixels)


def reduced(pixels: Array, traits: Traits, size: tuple[int, int]) -> Array:
    """Area means of native pixels, in their own type. Missing is what is mostly missing."""
    if traits.missing and not (is_valid := np.isfinite(pixels)).all():
        whole = traits._replace(missing="")
        share = reduced(is_valid.astype(FLOAT32), whole._replace(alpha=False), size)
        sums = reduced(np.where(is_valid, pixels, 0), whole, size)
        weights = share.copy()
        if traits.alpha:  # which has weighted the colour's sums
            marks = np.dstack([is_valid[..., :-1], np.where(is_valid, pixels, 0)[..., -1:]])
            weights[..., :-1] = reduced(marks, whole, size)[..., :-1]
        means = sums / np.maximum(weights, np.float32(channels.LEAST_ALPHA))
        return np.where(share < 0.5, np.float32(traits.missing), means)
    plain = not traits.alpha and pixels.dtype != FLOAT32
    values = pixels if plain else channels.weighted(channels.finite(pixels), traits)
    small = channels.with_channel_axis(cv2.resize(values, size, interpolation=cv2.INTER_AREA))
    return channels.converted(channels.unweighted(small, traits), pixels.dtype)


@functools.lru_cache(maxsize=16)
def display_of(traits: Traits, shown: ValueRange) -> Record:
    encoding = traits.encoding
    scale, bend = display.scale_and_bend(encoding, shown)
    tone_map: dict[str, Any] = {"bend": bend, "knee": display.KNEE, "fading": display.FADING}
    tone_map["to_srgb"] = encoding.to_srgb()
    return Record(
        "Display",
        _REDUCE.file,
        low=float(shown[0]),
        scale=scale,
        canvas=canvas(traits._replace(encoding=display.screen_curve(encoding))),
        is_tone_mapped=constant(is_tone_mapped := display.is_tone_mapped(encoding)),
        **(tone_map if is_tone_mapped else {}),
    )


def screen_target(
    frame: Surface, traits: Traits, display_range: ValueRange, kept: Surface | None
) -> Picture:
    """For most images the frame itself, so the window runs the very kernels of an export."""
    frame = colour_only(frame) if traits.data_channel else frame
    if kept is None and is_shown_as_stored(traits, display_range):
        return frame
    return Adapter(
        "Screen",
        _REDUCE.file,
        frame.size,
        frame=frame,
        kept=kept or frame,
        keeps=constant(kept is not None),
        emits_light=constant(traits.emits_light),
        display=display_of(traits, display_range),
    )


def reduce_to_screen(gpu: Gpu, source: Surface, target: Picture, traits: Traits) -> None:
    gpu.launch(
        _REDUCE,
        target.size,
        source=colour_only(source) if traits.data_channel else source,
        target=target,
        has_missing=constant(bool(traits.missing)),
        missing=float(traits.missing or 0),
    )


def halve_frame(gpu: Gpu, frame: Screen) -> None:
    levels = levels_of(frame.size)
    for index in range(frame.halvings):
        source, target = (
            Surface(frame.address + level.start, level.size, "uchar4", 4, raw=True)
            for level in levels[index : index + 2]
        )
        gpu.launch(_HALVE, target.size, source=source, target=target, is_weighted=index > 0)
