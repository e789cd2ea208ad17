"""Heals on the card, in waves of three launches for all spots that need not wait for each other."""

import functools
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from culens.filters.algorithms.healing.patches import NEAR, TILE, Patch, tile_count
from culens.filters.framework import Array, Gpu, Picture, Surface, Traits
from culens.filters.framework.gpu import kernel
from culens.filters.framework.point import copy_on_cuda
from culens.model.placement import Size

_COMPARE = kernel(__file__, "compare_rims")
_HEAL = kernel(__file__, "heal_tiles", block=(TILE, TILE))
_PASTE = kernel(__file__, "paste_tiles", block=(TILE, TILE))
_OPERATIONS_A_GROUP = 40


class _Layout(NamedTuple):
    """The patches' tables joined, wave after wave."""

    waves: list[tuple[range, range, range]]  # the tiles, groups and sections of each
    tiles: Array
    coverage: Array
    fading: Array
    rim: Array
    groups: Array
    spans: Array
    sections: Array  # the first group of each


def heal_on_cuda(
    gpu: Gpu, source: Surface, target: Picture, patches: tuple[Patch, ...], traits: Traits
) -> None:
    if not patches:
        copy_on_cuda(gpu, source, target)
        return
    layout = _layout(patches, source.size)
    picture = gpu.scratch(source.size, source.channels, raw=False)
    tiles = gpu.table("Tile", layout.tiles)
    healed = gpu.buffer("float4", TILE**2 * max(len(own) for own, *_ in layout.waves))
    rims = {
        "picture": picture,
        "heeds_alpha": int(not traits.emits_light),
        "rim": gpu.table("float4", layout.rim),
        "spans": gpu.table("Span", layout.spans),
        "sections": gpu.table("int", layout.sections),
        "differences": gpu.buffer("float4", len(layout.rim)),
        "totals": gpu.buffer("float4", len(layout.groups)),
    }
    groups, coverage = gpu.table("float4", layout.groups), gpu.table("float", layout.coverage)
    fading = gpu.table("float", layout.fading)
    copy_on_cuda(gpu, source, picture)
    for own_tiles, own_groups, own in layout.waves:
        gpu.launch(_COMPARE, (1, len(own)), (1, 1), 1, first_section=own.start, **rims)
        size, first = (TILE, TILE * len(own_tiles)), own_tiles.start
        gpu.launch(
            _HEAL,
            size,
            None,
            _OPERATIONS_A_GROUP * (len(own_groups) + 1),
            tiles=tiles,
            first_tile=first,
            groups=groups,
            coverage=coverage,
            fading=fading,
            near=NEAR,
            healed=healed,
            **rims,
        )
        gpu.launch(_PASTE, size, tiles=tiles, first_tile=first, healed=healed, picture=picture)
    copy_on_cuda(gpu, picture, target)


def _in_waves(patches: tuple[Patch, ...], size: Size) -> list[list[Patch]]:
    """A wave reads all that it needs before it writes, so only what was written delays a patch."""
    waves: list[list[Patch]] = []
    earliest_read, earliest_write = np.zeros((2, tile_count(size)), np.int32)
    for patch in patches:
        wave = max(earliest_read[patch.reads].max(), earliest_write[patch.writes].max())
        earliest_read[patch.writes] = wave + 1
        earliest_write[patch.reads] = np.maximum(earliest_write[patch.reads], wave)
        if wave == len(waves):
            waves.append([])
        waves[wave].append(patch)
    return waves


@functools.lru_cache(maxsize=4)
def _layout(patches: tuple[Patch, ...], size: Size) -> _Layout:
    waves = _in_waves(patches, size)
    ordered = [patch for wave in waves for patch in wave]
    shapes = [patch.footprint for patch in ordered]
    tile_counts = [len(shape.corners) for shape in shapes]
    group_counts = [len(patch.footprint.groups) * patch.heals for patch in ordered]
    first_tiles, first_groups = np.cumsum([0, *tile_counts]), np.cumsum([0, *group_counts])
    offsets = np.array([patch.offset for patch in ordered])
    of_patches = np.column_stack([offsets, first_groups[:-1], first_groups[1:]])
    corners = np.concatenate([shape.corners for shape in shapes])

    rims = [patch.footprint for patch in ordered if patch.heals]
    ends = np.concatenate([[0], *(shape.counts for shape in rims)]).cumsum()
    spans = np.column_stack([ends[:-1], ends[1:], offsets.repeat(group_counts, axis=0)])
    firsts = np.cumsum([0, *map(len, waves)])
    sections = np.concatenate([[0], *(shape.sections for shape in rims)]).cumsum()
    starts = first_tiles[firsts], first_groups[firsts], sections.searchsorted(first_groups[firsts])
    bounds = zip(*map(pairwise, starts), strict=True)
    no_places = np.empty((0, 4))
    return _Layout(
        [(range(*tiles), range(*groups), range(*own)) for tiles, groups, own in bounds],
        _table([np.hstack([corners, of_patches.repeat(tile_counts, axis=0)])], "int32"),
        _table([shape.coverage for shape in shapes], "float32"),
        _table([np.repeat([patch.fading for patch in ordered], tile_counts)], "float32"),
        _table([no_places, *(shape.rim for shape in rims)], "float32"),
        _table([no_places, *(shape.groups for shape in rims)], "float32"),
        _table([spans], "int32"),
        _table([sections], "int32"),
    )


def _table(parts: list[Array], dtype: str) -> Array:
    """Read-only, so it stays on the card. Its length is a power of 2, so a drag reuses memory."""
    count = sum(map(len, parts))
    table = np.zeros((1 << count.bit_length(), *parts[0].shape[1:]), dtype)
    np.concatenate(parts, out=table[:count])
    table.flags.writeable = False
    return table
