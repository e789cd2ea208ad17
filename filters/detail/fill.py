from typing import NamedTuple

import cv2
import numpy as np

from culens.filters.algorithms import patch_match
from culens.filters.algorithms.patch_match import AREA, CELL, WHITE, Level
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits, channels
from culens.filters.framework.gpu import kernel
from culens.filters.framework.inputs import MaskFilter
from culens.filters.framework.parameters import integer
from culens.filters.framework.strips import fill_rows, strip_rows
from culens.model.samples import FLOAT32, is_no_data, to_unit

_FIND = kernel(__file__, "find_hole", run=(CELL, CELL))
_GUIDE = kernel(__file__, "make_guide")
_PAINT = kernel(__file__, "paint_hole")
# What a mask selects only faintly is still replaced whole, or a ghost of it would stay.
_FAINTEST, _GAIN = np.float32(0.02), np.float32(16)


class Fill(MaskFilter):
    """Removes what the step's mask selects, and builds the hole from the rest of the picture.

    All that the mask selects by 8% or more is replaced whole, so feathering it widens the hole.
    Around a selected object the hole is 0.4% of the long edge wider. Without a mask, nothing
    changes.
    """

    seed: int = integer(0, 0, 9999, "Each number gives another result.", slider=(0, 20))

    _missing = "mark"
    _keeps_range = True
    _sweep_positions = 1
    _object_feather = 0.002
    cpu_images = 3

    def _cpu(self, mask: Array, pixels: Array, traits: Traits) -> Array:
        given = pixels if pixels.dtype.kind != "f" else channels.finite(pixels, traits.is_searched)
        mask, (width, height) = mask[..., 0], traits.size
        is_hole = mask > int(_FAINTEST * 65535)
        if not is_hole.any():
            return pixels
        if given.dtype == FLOAT32 and (lost := channels.missing(given, traits)) is not None:
            is_hole |= lost
        cells = patch_match.any_in_cells(is_hole.view(np.uint8))
        hole = cv2.resize(cells, None, None, CELL, CELL, cv2.INTER_NEAREST)[:height, :width].copy()
        if not (scale := _Scale.of(given, hole, traits)):
            return pixels

        def strip(top: int, bottom: int) -> Array:
            values = to_unit(given[top:bottom])
            shares = scale.encode(values[..., : traits.colours])
            if _heeds_alpha(traits):
                shares *= _opacity(values, traits)
            levels = np.rint(shares * np.float32(WHITE)).astype(np.uint16)
            code = cv2.COLOR_RGB2RGBA if traits.colours == 3 else cv2.COLOR_GRAY2RGBA
            guide = cv2.cvtColor(levels, code).view(np.int16)
            guide[..., 3] = 0
            guide.view(np.int64)[hole[top:bottom].view(bool)] = 0
            return guide

        level = Level(fill_rows(height, strip_rows(width), strip), hole, hole)
        patch_match.match_on_cpu(level, self.seed)
        result = pixels.copy() if pixels.dtype == FLOAT32 else channels.converted(pixels, FLOAT32)
        flat = np.ascontiguousarray(given).reshape(-1, given.shape[2])

        def paint(x: Array, y: Array) -> None:
            sums = alpha = seen = total = np.zeros(1, np.float32)
            for tent, shift, column, row in level.votes(x, y):
                values = to_unit(flat.take(row * width + column, axis=0))
                share = (tent.astype(np.float32) ** 3)[..., None]
                visible = share * _opacity(values, traits)
                shift = shift[..., : traits.colours].astype(np.float32) / (AREA * WHITE)
                sums = sums + (scale.encode(values[..., : traits.colours]) + shift) * visible
                alpha, seen, total = alpha + values[..., -1:] * share, seen + visible, total + share
            guessed = level.at(x, y)[..., : traits.colours] / np.float32(WHITE)
            colour = scale.decode(np.where(seen > 0, sums / seen, guessed))
            own = to_unit(given[y, x])
            weight = ((to_unit(mask[y, x]) - _FAINTEST) * _GAIN).clip(0, 1)[..., None]
            is_changed, below = weight > 0, own[..., : traits.colours]
            weight[is_no_data(below).any(axis=-1)] = 1
            if traits.alpha:
                alpha = np.where(total > 0, alpha / total, own[..., -1:])
                own[..., -1:] = joined = own[..., -1:] * (1 - weight) + alpha * weight
                weight *= np.where((joined > 0) & _heeds_alpha(traits), alpha / joined, 1)
            below[:] = below * (1 - weight) + colour * weight
            result[y, x] = np.where(is_changed, own, result[y, x])

        level.in_hole(paint)
        return result

    def _cuda(
        self, mask: Surface, gpu: Gpu, source: Surface, target: Picture, traits: Traits
    ) -> None:
        columns, rows = patch_match.cells_of(size := source.size)
        level = patch_match.level_on_cuda(gpu, size)
        shared = {
            "source": source,
            "mask": mask,
            "faintest": float(_FAINTEST),
            "gain": float(_GAIN),
            "heeds_alpha": _heeds_alpha(traits),
            "takes_roots": _takes_roots(traits),
            "cells": gpu.buffer("unsigned char", columns * rows),
            "ends": gpu.buffer("unsigned", 2, zeroed=True),
            "level": level,
        }
        gpu.launch(_FIND, size, None, 50, **shared)
        gpu.launch(_GUIDE, size, None, 50, **shared)
        patch_match.match_on_cuda(gpu, level, size, self.seed)
        gpu.launch(_PAINT, size, None, 200, target=target, **shared)


class _Scale(NamedTuple):
    """Spreads the values outside the hole over 0…1, so that dark pictures and data match well."""

    low: np.float32
    span: np.float32
    takes_roots: bool  # of light, whose highlights would leave no levels for the rest

    @classmethod
    def of(cls, pixels: Array, hole: Array, traits: Traits) -> "_Scale | None":
        """None where nothing is left to fill from."""

        def ends(top: int, bottom: int) -> Array:
            own, counts = pixels[top:bottom], hole[top:bottom] == 0
            if _heeds_alpha(traits):
                counts &= own[..., -1] > 0
            colours = own[..., : traits.colours] if counts.all() else own[counts, : traits.colours]
            found = np.full((bottom - top, 2), np.nan, np.float32)
            if colours.size:
                found[:] = to_unit(np.array([colours.min(), colours.max()]))
            return found

        found = fill_rows(len(pixels), strip_rows(traits.width), ends)
        low, high = np.fmin.reduce(found[:, 0]), np.fmax.reduce(found[:, 1])
        span = np.maximum(high - low, np.float32(1e-30))
        return None if np.isnan(low) else cls(low, span, _takes_roots(traits))

    def encode(self, colour: Array) -> Array:
        shares: Array = ((colour - self.low) * (1 / self.span)).clip(0, 1)
        return np.sqrt(np.sqrt(shares)) if self.takes_roots else shares

    def decode(self, shares: Array) -> Array:
        shares = shares.clip(0, 1)
        shares = np.square(np.square(shares)) if self.takes_roots else shares
        return np.asarray(shares * self.span + self.low)


def _heeds_alpha(traits: Traits) -> bool:
    return traits.alpha and not traits.emits_light


def _opacity(values: Array, traits: Traits) -> Array | int:
    return values[..., -1:].clip(0, 1) if _heeds_alpha(traits) else 1


def _takes_roots(traits: Traits) -> bool:
    return traits.encoding.is_linear and not traits.is_data
