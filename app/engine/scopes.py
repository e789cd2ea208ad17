"""What the scopes count, and their vertices on the CPU and on the card.

A scope counts the displayed 8-bit levels of the pixels that are not fully transparent into a grid
of bins. A vertex is four floats: a bin's centre in the unit cube, and its share of the samples.
"""

import enum
from typing import Any

import cv2
import numpy as np

from culens.engine.screen import display_of, displayed_bytes
from culens.filters.algorithms.adapters import colour_only
from culens.filters.framework.arguments import Buffer, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits
from culens.model.colour import Floats
from culens.model.samples import Array, ValueRange, to_unit

# The histogram counts every pixel. The others take this many samples across and down.
LATTICE = 512
HISTOGRAM_REACH = 5
VERTEX_BYTES = 16
_COUNT_LEVELS = kernel(__file__, "count_levels", run=(8, 8))
_COUNT_LATTICE = kernel(__file__, "count_lattice")
_HISTOGRAM_VERTICES = kernel(__file__, "histogram_vertices", block=(256, 1))
_BIN_VERTICES = kernel(__file__, "bin_vertices", block=(256, 1))


class Scope(enum.Enum):
    """Each value is the number of columns, rows and layers of bins."""

    HISTOGRAM = (256, 1, 3)  # level, -, channel
    WAVEFORM = (256, 128, 3)  # place from left to right, level, channel
    VECTORSCOPE = (256, 256, 1)  # Cb, Cr, -
    CLOUD = (32, 32, 32)  # red, green, blue

    @property
    def bin_count(self) -> int:
        columns, rows, layers = self.value
        return columns * rows * layers

    @property
    def vertex_count(self) -> int:
        """A histogram's bin has a foot and a top, so that each channel is a triangle strip."""
        return self.bin_count * (2 if self is Scope.HISTOGRAM else 1)


def histogram(pixels: Array, traits: Traits, shown: ValueRange) -> Array:
    """Counts shaped (3, 256)."""
    levels, alpha = _levels(pixels, traits, shown)
    counts = np.zeros((traits.colours, 256), np.int64)
    # OpenCV counts in float32, which is exact up to 2^24.
    rows = max(1, 2**24 // traits.width)
    for top in range(0, len(levels), rows):
        band = levels[top : top + rows]
        mask = None if alpha is None else np.ascontiguousarray(alpha[top : top + rows])
        for channel in range(traits.colours):
            counts[channel] += (
                cv2.calcHist([band], [channel], mask, [256], [0, 256]).ravel().astype(int)
            )
    return np.broadcast_to(counts, (3, 256))


def vertices_on_cpu(scope: Scope, pixels: Array, traits: Traits, shown: ValueRange) -> Floats:
    columns, rows, layers = scope.value
    vertices: Array = np.empty((layers, rows, columns, 4), np.float32)
    vertices[..., 0] = _centres(columns)
    vertices[..., 1] = _centres(rows)[:, None]
    vertices[..., 2] = _centres(layers)[:, None, None]
    vertices = vertices.reshape(-1, 4)
    if scope is not Scope.HISTOGRAM:
        vertices[:, 3] = _lattice_counts(scope, pixels, traits, shown) / LATTICE**2
        return vertices
    counts = histogram(pixels, traits, shown)
    vertices[:, 3] = counts.ravel() / (traits.width * traits.height)
    vertices = vertices.repeat(2, axis=0)
    vertices[0::2, 1], vertices[1::2, 1] = 0, histogram_heights(counts).ravel()
    return vertices


def histogram_heights(counts: Array) -> Array:
    """From 0 to 1. Clipped pixels pile up in the outer bins, so those are kept apart.

    The others are averaged with their neighbours, or any gain would comb an 8-bit image's.
    """
    levels = np.arange(254)
    tent = np.maximum(HISTOGRAM_REACH - np.abs(levels[:, None] - levels), 0)
    heights = counts.astype(float)
    heights[:, 1:-1] = heights[:, 1:-1] @ tent / tent.sum(axis=0)
    scaled: Array = np.minimum(heights / (heights[:, 1:-1].max() or 1), 1)
    return scaled


def colour_differences(red: Any, green: Any, blue: Any) -> tuple[Any, Any]:
    """BT.709's Cb and Cr of 8-bit levels, each from 0 to 255."""
    blueness = (128 * blue - 29 * red - 99 * green + 32768) >> 8
    redness = (128 * red - 116 * green - 12 * blue + 32768) >> 8
    return blueness, redness


def _centres(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def _lattice_counts(scope: Scope, pixels: Array, traits: Traits, shown: ValueRange) -> Array:
    steps = np.arange(LATTICE)
    down, across = ((2 * steps + 1) * side // (2 * LATTICE) for side in pixels.shape[:2])
    levels, alpha = _levels(pixels.take(down, axis=0).take(across, axis=1), traits, shown)
    red, green, blue = (levels[..., i % traits.colours].astype(np.int32) for i in range(3))
    if scope is Scope.WAVEFORM:
        column = steps * 256 // LATTICE
        bins = [
            (i * 128 + (level >> 1)) * 256 + column for i, level in enumerate((red, green, blue))
        ]
    elif scope is Scope.VECTORSCOPE:
        blueness, redness = colour_differences(red, green, blue)
        bins = [redness * 256 + blueness]
    else:
        bins = [((blue >> 3) * 32 + (green >> 3)) * 32 + (red >> 3)]
    counted = np.stack(bins) if alpha is None else np.stack(bins)[:, alpha > 0]
    return np.bincount(counted.ravel(), minlength=scope.bin_count)


def _levels(pixels: Array, traits: Traits, shown: ValueRange) -> tuple[Array, Array | None]:
    """The displayed levels, and those of alpha, which is 0 where a colour is missing."""
    if traits.missing or traits.data_channel:
        colour = to_unit(pixels[..., : traits.colours])
        alpha = pixels[..., -1] if traits.alpha else np.float32(1)
        pixels = np.dstack([colour, np.isfinite(colour).all(axis=2) * alpha])
        traits = traits._replace(alpha=True)
    levels = displayed_bytes(pixels, traits._replace(emits_light=False), shown)
    return levels, levels[..., -1] if traits.alpha else None


def vertices_on_cuda(
    gpu: Gpu, scope: Scope, source: Surface, traits: Traits, shown: ValueRange, vertices: Buffer
) -> None:
    source = colour_only(source) if traits.data_channel else source
    counts = gpu.buffer("unsigned", scope.bin_count, zeroed=True)
    counting: dict[str, Any] = {"source": source, "counts": counts}
    counting |= {
        "has_missing": constant(bool(traits.missing)),
        "display": display_of(traits, shown),
    }
    own: dict[str, Any] = {"counts": counts, "vertices": vertices}
    if scope is Scope.HISTOGRAM:
        gpu.launch(_COUNT_LEVELS, source.size, **counting)
        share, reach = 1 / (source.width * source.height), constant(HISTOGRAM_REACH)
        gpu.launch(_HISTOGRAM_VERTICES, (256, 1), **own, share=share, reach=reach)
    else:
        kind = [Scope.WAVEFORM, Scope.VECTORSCOPE, Scope.CLOUD].index(scope)  # as in scopes.cu
        gpu.launch(
            _COUNT_LATTICE, (LATTICE,) * 2, scope=kind, lattice=constant(LATTICE), **counting
        )
        grid: dict[str, Any] = dict(zip(("columns", "rows", "layers"), scope.value, strict=True))
        gpu.launch(_BIN_VERTICES, (scope.bin_count, 1), **own, share=1 / LATTICE**2, **grid)
