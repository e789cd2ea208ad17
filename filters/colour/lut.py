import functools
import os
from typing import Any

import numpy as np

from culens.filters.algorithms.cube import Cube, Table, make_table, read_cube
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Site, Traits, channels
from culens.filters.framework.arguments import Buffer, Record, constant
from culens.filters.framework.parameters import number, path
from culens.model.colour import DISPLAY, SRGB, Encoding, Signal
from culens.model.samples import clamped

_INWARD = 0.5  # as in lut.cu


class Lut(PointFilter):
    """Maps colours through a .cube file: 1D tables linearly, and 3D tables by tetrahedra."""

    file: str | os.PathLike[str] = path(
        "The .cube file. Without one, a built-in teal and orange look is used."
    )
    amount: float = number(1, 0, 1, "0 leaves the image as it is.")

    label = "Look-up Table"
    adds_colour = True

    def revision(self) -> Cube:
        return read_cube(os.fspath(self.file)) if self.file else _teal_and_orange()

    def _encoding_in(self, space: str, traits: Traits) -> Encoding:
        """A file that is made for HDR expects the signal, as FFmpeg gives it."""
        own = traits.encoding
        if self.file and space == DISPLAY and own.signal and not traits.is_tone_mapped:
            return Signal(primaries=own.primaries, signal=own.signal)
        return super()._encoding_in(space, traits)

    @property
    def _is_neutral(self) -> bool:
        return not self.amount or _is_identity(self.revision())

    def cpu(self, colour: Floats, site: Site) -> Array:
        cube = self.revision()
        result = _looked_up(colour, cube)
        if site.traits.overshoots and not channels.is_within(colour, *_domain(cube)):
            # Past its edge the table goes on along the line through a point further in.
            edge = colour.clip(*_domain(cube))
            beyond = np.abs(colour - edge).max(axis=2, keepdims=True) / _INWARD
            if (out := beyond[..., 0] > 0).any():
                inner = edge[out] - (colour[out] - edge[out]) / beyond[out]
                result[out] += (result[out] - _looked_up(inner[None], cube)[0]) * beyond[out]
        return result if self.amount == 1 else colour + (result - colour) * self.amount

    def members(self, gpu: Gpu, traits: Traits) -> dict[str, Any]:
        def on_card(table: Table | None) -> Record:
            return Record(
                "CubeTable",
                self.cuda_file,
                size=table.size if table else 0,
                entries=gpu.table("float4", table.entries) if table else Buffer("const float4", 0),
                low=table.low if table else (0, 0, 0),
                scale=table.scale if table else (0, 0, 0),
            )

        cube = self.revision()
        return {
            "curves": on_card(cube.curves),
            "lattice": on_card(cube.lattice),
            "amount": self.amount,
            "domain": _domain(cube),
            "overshoots": constant(traits.overshoots),
        }


def _looked_up(colour: Floats, cube: Cube) -> Floats:
    if cube.curves:
        cell, within = _cells(colour, cube.curves)
        below, above = (cube.curves.entries[cell + step, range(3)] for step in (0, 1))
        colour = below + (above - below) * within
    return _by_tetrahedra(colour, cube.lattice) if cube.lattice else colour


@functools.lru_cache(maxsize=8)
def _domain(cube: Cube) -> tuple[float, float]:
    """The values that the table is made for, which take in 0…1."""
    table = cube.curves or cube.lattice
    assert table
    high = table.low + (table.size - 1) / table.scale
    return min(float(table.low.min()), 0.0), max(float(high.max()), 1.0)


@functools.lru_cache(maxsize=8)
def _is_identity(cube: Cube) -> bool:
    """As far as six decimals tell."""
    for table, axes in (cube.curves, 1), (cube.lattice, 3):
        if table:
            nodes = np.indices((table.size,) * axes, np.uint16)[::-1].reshape(axes, -1).T
            colours = nodes / table.scale + table.low
            is_short = colours[0].max() > 0 or colours[-1].min() < 1 - 1e-6
            if is_short or np.abs(table.entries[:, :3] - colours).max() > 1e-6:
                return False
    return True


def _cells(colour: Floats, table: Table) -> tuple[Array, Floats]:
    position = clamped((colour - table.low) * table.scale, 0, table.size - 1)
    cell = np.minimum(np.floor(position), table.size - 2)
    return cell.astype(np.intp), position - cell


def _by_tetrahedra(colour: Floats, table: Table) -> Floats:
    """Walks from a cell's first corner to its last, along the axes in the order of their shares."""
    cell, within = _cells(colour, table)
    strides = table.size ** np.arange(3)
    order = np.argsort(-within, axis=2)
    shares, corner = np.take_along_axis(within, order, axis=2), cell @ strides
    result = previous = table.entries.take(corner, axis=0)
    for axis in range(3):
        corner += strides[order[..., axis]]
        entry = table.entries.take(corner, axis=0)
        result, previous = result + (entry - previous) * shares[..., axis, None], entry
    return result[..., :3]


@functools.cache
def _teal_and_orange() -> Cube:
    size = 17
    colours = (np.indices((size,) * 3)[::-1].reshape(3, -1).T / (size - 1)).astype(np.float32)
    luma = SRGB.luma(colours)
    toned = colours + luma * (1 - luma) * (luma - 0.42) * np.array([1.5, 0.15, -1.3], np.float32)
    black, white = np.zeros(3, np.float32), np.ones(3, np.float32)
    return Cube(b"", None, make_table(size, np.clip(toned, 0, 1), black, white))
