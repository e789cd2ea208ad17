"""Measuring on the card. Each block leaves its own sums, and the host adds those in float64."""

import math
from itertools import product
from typing import Any

from culens.engine.measuring import taps
from culens.engine.measuring.questions import COUNT, MAPS, Counts, Map, Painting, Pair
from culens.filters.algorithms.colour_maps import table_on_cuda
from culens.filters.framework.arguments import Adapter, Buffer, Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, Kernel, kernel
from culens.filters.framework.site import canvas
from culens.filters.framework.traits import Traits

_DIFFER = kernel(__file__, "differ", block=(32, 8), run=(4, 8))
_SSIM = kernel(__file__, "structural_similarity", block=(32, 8), run=(1, 4))
_FLIP_ROWS = kernel(__file__, "flip_rows", block=(256, 1))
_FLIP = kernel(__file__, "flip_columns", block=(32, 8))
_LIGHT = kernel(__file__, "survey_light", block=(32, 8), run=(4, 8))
_SURVEY = kernel(__file__, "survey_values", block=(32, 8), run=(4, 8))
_PAINT = kernel(__file__, "paint_plane", block=(64, 4))
_FLIP_BAND = 512  # rows at a time, which bounds its working memory

Sums = tuple[Buffer, int]  # so many float4


def compare(
    gpu: Gpu, pair: Pair, reference: Surface, test: Surface, name: Map, plane: Surface | None = None
) -> Sums:
    """Fills the plane, if there is one.

    For SSIM, FLIP and relMSE the sums begin with a total and the count that divides it. For the
    others they are those of Differences.
    """
    common = _aligned(pair, reference, test)
    output: dict[str, Any] = {"plane": Buffer("float", plane.address if plane else 0)}
    if name == "flip":
        if pair.exposures and not plane:  # it holds the largest error so far
            output["plane"] = gpu.buffer("float", math.prod(test.size))
        return _flip(gpu, pair, common, output)
    own: dict[str, Any] = {"taps": taps.SSIM_TAPS} if name == "ssim" else {"kind": MAPS.index(name)}
    own |= {} if name == "ssim" else {"levels": float(pair.levels), "level": 1 / (pair.levels or 1)}
    return _summed(gpu, _SSIM if name == "ssim" else _DIFFER, test.size, **common, **output, **own)


def survey_light(gpu: Gpu, pair: Pair, reference: Surface, test: Surface) -> tuple[Sums, Sums]:
    """What `Pair.exposed` needs: sums that end in the two greatest values, and so many floats."""
    columns, rows = (-(-side // pair.stride) for side in test.size)
    luminances = gpu.buffer("float", columns * rows)
    own: dict[str, Any] = dict(zip(("of_reference", "of_test"), pair.may_be_hdr, strict=True))
    own |= {"luminances": luminances, "stride": pair.stride, "columns": columns}
    sums = _summed(gpu, _LIGHT, test.size, **_aligned(pair, reference, test), **own)
    return sums, (luminances, columns * rows)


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


def _aligned(pair: Pair, reference: Surface, test: Surface) -> dict[str, Any]:
    def aligned(surface: Surface, traits: Traits, counts: Counts | None) -> Adapter:
        own: dict[str, Any] = {"converts": constant(converts := pair.is_converted(traits))}
        own |= {"own": canvas(traits), "matrix": pair.matrix_of(traits)} if converts else {}
        if counts:
            own |= {"low": counts.low, "span": counts.span, "is_whole": counts.is_whole}
            own |= {"count": COUNT}
        return Adapter(
            "Aligned",
            _DIFFER.file,
            surface.size,
            source=surface,
            canvas=canvas(traits._replace(encoding=pair.curve)),
            recounts=constant(bool(counts)),
            has_last=traits.channels % 2 == 0 and not (counts and counts.spares_alpha),
            flattens=pair.is_flattened(traits),
            only=pair.channel,
            **own,
        )

    return {
        "reference": aligned(reference, pair.reference, pair.counts[0]),
        "test": aligned(test, pair.test, pair.counts[1]),
        "colours": constant(pair.colours),
        "has_alpha": constant(pair.has_alpha),
    }


def _blocks(kernel: Kernel, size: tuple[int, int]) -> int:
    return math.prod(
        -(-side // (block * run))
        for side, block, run in zip(size, kernel.block, kernel.run, strict=True)
    )


def _summed(gpu: Gpu, kernel: Kernel, size: tuple[int, int], **arguments: Any) -> Sums:
    sums = gpu.buffer("float4", count := _blocks(kernel, size))
    gpu.launch(kernel, size, sums=sums, **arguments)
    return sums, count


def _flip(gpu: Gpu, pair: Pair, pictures: dict[str, Any], output: dict[str, Any]) -> Sums:
    size = width, height = pair.test.size
    margin = 2 * taps.FLIP_RADIUS
    rows = gpu.buffer("float4", 4 * width * (min(height, _FLIP_BAND) + margin))
    sums = gpu.buffer("float4", count := _blocks(_FLIP, size))
    shared: dict[str, Any] = {
        "rows": rows,
        "sensitivity": taps.SENSITIVITY_TAPS,
        "features": taps.FEATURE_TAPS,
        "is_hdr": constant(bool(pair.exposures)),
        "is_wide": constant(pair.gamut != (0, 1)),
    }
    back: dict[str, Any] = {"from_opponents": taps.FROM_OPPONENTS, "to_xyz": taps.TO_XYZ}
    back["largest"] = taps.LARGEST_COLOUR_ERROR
    exposures = enumerate(pair.exposures or [1.0])
    for (index, exposure), top in product(exposures, range(0, height, _FLIP_BAND)):
        band = min(_FLIP_BAND, height - top)
        own = Buffer("float4", sums.address + 16 * _blocks(_FLIP, (width, top)))
        gpu.launch(
            _FLIP_ROWS,
            (width, band + margin),
            top=top,
            exposure=exposure,
            to_opponents=taps.TO_OPPONENTS,
            **shared,
            **pictures,
        )
        gpu.launch(
            _FLIP,
            (width, band),
            top=top,
            band=band,
            is_later=index > 0,
            sums=own,
            **shared,
            **pictures,
            **back,
            **output,
        )
    return sums, count
