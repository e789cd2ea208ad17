"""What a delivered picture gets after its edit and its resize.

The order is sharpening, the watermark, the caption and the border.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from culens.edit.step import Stack, Step
from culens.engine.base import Engine
from culens.exporting import captions
from culens.files import profiles
from culens.files.conversion import Conversion, convert
from culens.files.options import Delivery, ExportOptions
from culens.filters.detail.unsharp_mask import UnsharpMask
from culens.filters.framework.channels import as_rgb
from culens.filters.stylize.overlay import Overlay
from culens.model.colour import SRGB, Floats, converted
from culens.model.errors import CulensError, UsageError
from culens.model.image import MOST_PIXELS, Image, encoding_of, has_data_channel
from culens.model.placement import Placement, Size
from culens.model.samples import FLOAT32, UINT16, Array
from culens.render.reading import read
from culens.render.renderer import render_image
from culens.render.sources import Still

_MARGIN = 0.025  # of the width


def check_delivery(options: Delivery) -> None:
    """Raises UsageError for a watermark, font or profile that cannot be used."""
    if options.watermark:
        _watermark(options)
        try:
            read(Path(options.watermark))
        except CulensError as error:
            raise UsageError(f"the watermark: {error}") from None
    if options.caption or options.font:
        captions.check(options.caption or "", options.font)
    if options.profile:
        profiles.named(options.profile)


def finishing_steps(size: Size, options: Delivery) -> Stack:
    """The part that filters do, which a film can have too."""
    return _sharpening(size, options) + _watermark(options)


def _sharpening(size: Size, options: Delivery) -> Stack:
    # A small picture is seen pixel for pixel, and a large one reduced or printed.
    sigma = float(np.interp(max(size), (2000, 6000), (0.6, 1.2)))
    return (Step(UnsharpMask(sigma=sigma, amount=0.6)),) if options.sharpen else ()


def _watermark(options: Delivery) -> Stack:
    if not options.watermark:
        return ()
    size, anchor = options.watermark_size, options.watermark_anchor
    return (Step(Overlay(file=options.watermark, size=size, anchor=anchor, margin=_MARGIN)),)


def framed_size(size: Size, options: Delivery) -> Size:
    border = max(1, round(options.border * max(size))) if options.border else 0
    width, height = (side + 2 * border for side in size)
    if ratio := options.padded_ratio:
        width, height = max(width, round(height * ratio)), max(height, round(width / ratio))
    return width, height


def inner_long_edge(size: Size, long_edge: int, options: Delivery) -> int:
    """The picture's own, so that it fits `long_edge` with its border."""

    def outer(edge: int) -> int:
        width, height = (max(1, int(side * edge / max(size) + 0.5)) for side in size)
        return max(framed_size((width, height), options))

    edge = min(long_edge, long_edge * max(size) // outer(max(size)) + 2)
    while edge > 1 and outer(edge) > long_edge:
        edge -= 1
    return edge


def as_shown(image: Image, conversion: Conversion) -> Image:
    """With its display range or tone map applied, so that a white border is white."""
    pixels = convert(image, replace(conversion, dtype=UINT16, flatten=False))[0]
    profile = conversion.profile
    encoding = profiles.encoding_for(profile)
    metadata = replace(image._metadata, display_range=None, profile=profile, encoding=encoding)
    return Image(pixels, linear=conversion.linear, alpha=image.alpha, _metadata=metadata)


def finished(
    engine: Engine, image: Image, options: ExportOptions, finds_covered: bool
) -> tuple[Image, Array | None]:
    """As floats, and on request where the watermark and the caption lie on the picture."""
    size = image.pixels.shape[1], image.pixels.shape[0]
    image = render_image(engine, Still(image), _sharpening(size, options), FLOAT32)
    before = np.atleast_3d(image.pixels)
    if steps := _watermark(options):
        image = render_image(engine, Still(image), steps, FLOAT32)
    pixels = np.array(np.atleast_3d(image.pixels))
    if options.caption:
        _write_caption(pixels, image, options)
    covered = None
    if finds_covered:
        covered = (np.abs(as_rgb(pixels) - as_rgb(before)) > 1e-4).any(axis=2)
    image = replace(image, pixels=pixels)
    return _framed(image, options) if framed_size(size, options) != size else image, covered


def _write_caption(pixels: Floats, image: Image, options: ExportOptions) -> None:
    """White on a soft shadow, which can be read on any picture."""
    assert options.caption
    height, width, channels = pixels.shape
    shares_line = options.watermark and options.watermark_anchor.startswith("bottom")
    taken = options.watermark_size + _MARGIN if shares_line else 0
    is_centred = shares_line and options.watermark_anchor == "bottom"
    room = max((1 - taken) / (2 if is_centred else 1) - 2 * _MARGIN, 0.2)
    start = _MARGIN + (taken if options.watermark_anchor == "bottom_left" else 0)
    text = captions.text_for(options.caption, image, options.number)
    box = round(start * width), round(room * width), round(_MARGIN * width)
    letters, shadow = captions.drawn(text, options.font, (width, height), *box)
    strip, has_alpha = pixels[height - len(letters) :], image.alpha and channels in (2, 4)
    colour = strip[..., : 3 if channels > 2 else 1]
    for cover, level in ((shadow[..., None], 0), (letters[..., None], 1)):
        share: Array = cover
        if has_alpha:
            strip[..., -1:] += cover * (1 - strip[..., -1:])
            share = cover / np.maximum(strip[..., -1:], 1e-6)
        colour[:] = colour + share * (level - colour)


def _framed(image: Image, options: Delivery) -> Image:
    pixels, colour = image.pixels, np.array([[options.border_rgb]], FLOAT32) / 255
    height, width = pixels.shape[:2]
    outer = framed_size((width, height), options)
    if outer[0] * outer[1] > MOST_PIXELS:
        raise UsageError(f"with its border the picture is past {MOST_PIXELS // 10**6} MP")
    pixels = as_rgb(pixels) if np.ptp(colour) else pixels
    count = 3 if pixels.shape[2] > 2 else 1
    framed = np.full((*outer[::-1], pixels.shape[2]), not has_data_channel(image), FLOAT32)
    framed[..., :count] = converted(colour[..., :count], SRGB, encoding_of(image))
    left, top = (outer[0] - width) // 2, (outer[1] - height) // 2
    framed[top : top + height, left : left + width] = pixels
    return replace(image, pixels=framed, _metadata=image._metadata.moved(Placement((-left, -top))))
