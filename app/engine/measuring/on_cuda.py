"""Measuring on the card. Each block leaves its own sums, and the host adds those in float64."""

import math
from typing import Any

from culens.engine.measuring import taps
from culens.engine.measuring.questions import MAPS, Map, Painting, Pair
from culens.filters.algorithms.colour_maps import table_on_cuda
from culens.filters.framework.arguments import Adapter, Buffer, Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, Kernel, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits
from culens.model.colour import SRGB

_DIFFER = kernel(__file__, "differ", block=(32, 8), run=(4, 8))
_SSIM = kernel(__file__, "structural_similarity", block=(32, 8), run=(1, 4))
_FLIP_ROWS = kernel(__file__, "flip_rows", block=(256, 1))
_FLIP = kernel(__file__, "flip_columns", block=(32, 8))
_SURVEY = kernel(__file__, "survey_values", block=(32, 8), run=(4, 8))
_PAINT = kernel(__file__, "paint_plane", block=(64, 4))
_FLIP_BAND = 512  # rows at a time, which bounds its working memory

Sums = tuple[Buffer, int]  # so many float4


def compare(
    gpu: Gpu, pair: Pair, reference: Surface, test: Surface, name: Map, plane: Surface | None = None
) -> Sums:
    """Fills the plane, if there is one.

    For SSIM and FLIP the sums begin with those of the map and of the pixels that count. For the
    others they are those of Differences.
    """
    sides = ("reference", reference, pair.reference), ("test", test, pair.test)
    common: dict[str, Any] = {
        key: Adapter(
            "Aligned",
            _DIFFER.file,
            test.size,
            source=surface,
            canvas=canvas(pair.test._replace(encoding=SRGB)),
            encodes=pair.is_encoded_first(traits),
            flattens=pair.is_flattened(traits),
            only=pair.channel,
        )
        for key, surface, traits in sides
    }
    common |= {"colours": constant(pair.colours), "has_alpha": constant(pair.has_alpha)}
    output: dict[str, Any] = {"plane": Buffer("float", plane.address if plane else 0)}
    if name == "flip":
        return _flip(gpu, test.size, common | {"is_linear": pair.is_linear}, output)
    own: dict[str, Any] = {"taps": taps.SSIM_TAPS} if name == "ssim" else {"kind": MAPS.index(name)}
    own |= {} if name == "ssim" else {"levels": float(pair.levels), "level": 1 / (pair.levels or 1)}
    return _summed(gpu, _SSIM if name == "ssim" else _DIFFER, test.size, **common, **output, **own)


def survey(gpu: Gpu, source: Surface, traits: Traits, plane: Surface | None = None) -> Sums:
    """Fills the plane with Y. The sums count NaN and infinity, and hold the greatest Y and −Y."""
    output = Buffer("float", plane.address if plane else 0)
    return _summed(
        gpu,
        _SURVEY,
        source.size,
        source=source,
        is_grey=traits.colours == 1,
        canvas=canvas(traits),
        plane=output,
    )


def paint(gpu: Gpu, plane: Surface, painting: Painting, screen: Picture) -> None:
    assert painting.ends
    gpu.launch(
        _PAINT,
        screen.size,
        plane=plane,
        target=screen,
        table=table_on_cuda(gpu, painting.colours),
        start=float(painting.ends[0]),
        scale=painting.scale,
        opacity=float(painting.shows != "marks"),
    )


def _blocks(kernel: Kernel, size: tuple[int, int]) -> int:
    return math.prod(
        -(-side // (block * run))
        for side, block, run in zip(size, kernel.block, kernel.run, strict=True)
    )


def _summed(gpu: Gpu, kernel: Kernel, size: tuple[int, int], **arguments: Any) -> Sums:
    sums = gpu.buffer("float4", count := _blocks(kernel, size))
    gpu.launch(kernel, size, sums=sums, **arguments)
    return sums, count


def _flip(
    gpu: Gpu, size: tuple[int, int], pictures: dict[str, Any], output: dict[str, Any]
) -> Sums:
    (width, height), margin = size, 2 * taps.FLIP_RADIUS
    rows = gpu.buffer("float4", 4 * width * (min(height, _FLIP_BAND) + margin))
    sums = gpu.buffer("float4", count := _blocks(_FLIP, size))
    shared: dict[str, Any] = {
        "rows": rows,
        "sensitivity": taps.SENSITIVITY_TAPS,
        "features": taps.FEATURE_TAPS,
    }
    back: dict[str, Any] = {"from_opponents": taps.FROM_OPPONENTS, "to_xyz": taps.TO_XYZ}
    back["largest"] = taps.LARGEST_COLOUR_ERROR
    for top in range(0, height, _FLIP_BAND):
        band = min(_FLIP_BAND, height - top)
        own = Buffer("float4", sums.address + 16 * _blocks(_FLIP, (width, top)))
        gpu.launch(
            _FLIP_ROWS,
            (width, band + margin),
            top=top,
            to_opponents=taps.TO_OPPONENTS,
            **shared,
            **pictures,
        )
        gpu.launch(
            _FLIP,
            (width, band),
            top=top,
            band=band,
            sums=own,
            **shared,
            **pictures,
            **back,
            **output,
        )
    return sums, count
