import functools
import os
from typing import Any

import numpy as np

from culens.filters.algorithms.cube import Cube, Table, make_table, read_cube
from culens.filters.framework import Array, Floats, Gpu, PointFilter, Record, Site, Traits, number
from culens.filters.framework.arguments import Buffer
from culens.filters.framework.parameters import path
from culens.model.colour import DISPLAY, SRGB
from culens.model.samples import clamped


class Lut(PointFilter):
    """Maps colours through a .cube file: 1D tables linearly, and 3D tables by tetrahedra."""

    file: str | os.PathLike[str] = path(
        "The .cube file. Without one, a built-in teal and orange look is used."
    )
    amount: float = number(1, 0, 1, "0 leaves the image as it is.")

    label = "Look-up Table"
    adds_colour = True
    _space = DISPLAY

    def revision(self) -> Cube:
        return read_cube(os.fspath(self.file)) if self.file else _teal_and_orange()

    def cpu(self, colour: Floats, site: Site) -> Array:
        cube, result = self.revision(), colour
        if cube.curves:
            cell, within = _cells(result, cube.curves)
            below, above = (cube.curves.entries[cell + step, range(3)] for step in (0, 1))
            result = below + (above - below) * within
        if cube.lattice:
            result = _by_tetrahedra(result, cube.lattice)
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
        }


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
