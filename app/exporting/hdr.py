"""The light above white in an export: a gain map that is carried or made, or a PQ signal.

A gain map is a second picture of the scene, so it could show what an edit has removed. It follows
only steps that hide nothing. Where another has worked, the gain comes from the result's brightness.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np

from culens.edit.step import BLEND, Stack, Step
from culens.files import profiles
from culens.files.channels import colour_of, upright
from culens.files.codecs import cicp, gain_items, jpeg
from culens.files.codecs.raster import Gain
from culens.files.conversion import Conversion, convert, is_hdr
from culens.files.metadata.record import FileMetadata
from culens.files.reading import read_frames
from culens.files.stamps import stamp_of
from culens.filters.framework.area import BlurFilter
from culens.filters.framework.channels import as_rgb
from culens.filters.framework.geometry import GeometryFilter
from culens.model.colour import Floats, converted
from culens.model.errors import FileError
from culens.model.image import Image, encoding_of
from culens.model.placement import Placement, Size
from culens.model.samples import FLOAT32, Array, to_unit

# These change how things look and not what can be seen.
_HIDE_NOTHING = {
    *("exposure", "tone", "brightness_contrast", "levels", "auto_levels", "curves", "dehaze"),
    *("white_balance", "hue_saturation", "color_grade", "color_mixer", "grayscale", "sepia"),
    *("local_contrast", "unsharp_mask", "denoise", "defringe", "grain", "vignette"),
}
_LEAST_LIKENESS = 0.8  # the correlation below which even those have made another picture
_LEAST_DETAIL = 0.3  # the share of it that such a step must leave under its mask
_MOST_UNROLLED = 2  # stops. A sensor's white comes to a little less.
_BLACK, _WHITE = 3 / 255, 252 / 255
_BANDS = 24
_OFFSET = 1 / 64


def carried(
    image: Image, stack: Stack | None, mask_of: Callable[[int], Image] | None
) -> Gain | None:
    """The gain map of the image's file, for the result of a stack, or of steps that are unknown.

    `mask_of` gives a step's mask, lined up with the result.
    """
    metadata = FileMetadata.of(image._metadata)
    if not (found := _read(metadata)):
        return None
    (gain, before), size = found, (image.pixels.shape[1], image.pixels.shape[0])
    assert metadata.upright_size
    placement = metadata.placement or Placement()
    density = np.divide(before.shape[::-1], metadata.upright_size)
    spacing = density[0] * np.hypot(*placement.across)  # of the result's pixels, in the map's
    scale = min(spacing, 1)
    grid = max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)
    after = _brightness(image, grid)
    stops = _by_brightness(after, before, gain.stops)
    # Shrinking and enlarging again blurs.
    resizes = sum(step.enabled and step.filter.name == "resize" for step in stack or ())
    if stack is None or not mask_of or resizes > 1 or any(map(_may_hide_anywhere, stack)):
        return gain._replace(stops=stops)
    x, y = ((np.arange(n, dtype=FLOAT32) + 0.5) * (size[i] / n) for i, n in enumerate(grid))
    x, y = placement.in_source(*np.meshgrid(x, y))
    places = np.dstack([x * density[0] - 0.5, y * density[1] - 0.5]).astype(FLOAT32)
    both = np.dstack([before, gain.stops])
    if spacing > 1.5:  # or it would alias
        both = cv2.GaussianBlur(both, (0, 0), 0.4 * spacing)
    both = cv2.remap(both, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    seen, moved = both[..., 0], both[..., 1:]
    width, height = metadata.upright_size
    is_gone = (x < 0) | (y < 0) | (x > width) | (y > height)
    is_local, is_hidden = np.zeros((2, *after.shape), bool)
    for at, step in enumerate(stack):
        if step.enabled and step.mask:
            cover = cv2.resize(to_unit(mask_of(at).pixels), grid, interpolation=cv2.INTER_AREA)
            is_local |= cover > 0
            if not (_hides_nothing(step) and _keeps_detail(seen, after, cover)):
                is_hidden |= cover > 0
    if any(step.enabled and not isinstance(step.filter, GeometryFilter) for step in stack):
        is_judged = ~is_gone & ~is_local if is_local.mean() < 0.9 else ~is_gone
        is_gone |= not _are_alike(seen[is_judged], after[is_judged])
        is_gone |= (after < _BLACK) | ((after > _WHITE) & (seen < _WHITE - 0.02))
    # It fades out beyond what is hidden, so that no seam shows.
    share = cv2.dilate(is_hidden.astype(FLOAT32), np.ones((9, 9), np.uint8))
    share = np.maximum(cv2.blur(share, (7, 7)), is_gone)[..., None]
    return gain._replace(stops=moved * (1 - share) + stops * share)


def _keeps_detail(before: Array, after: Array, cover: Array) -> bool:
    """Where the mask is strongest, but away from its edge, which is a detail of its own."""
    is_full = cover >= 0.9 * cover.max()
    is_inside = cv2.erode(is_full.view(np.uint8), np.ones((5, 5), np.uint8)) > 0
    if not is_inside.any():
        return False
    old, new = ((each - cv2.blur(each, (5, 5)))[is_inside] for each in (before, after))
    return bool(np.mean(old * new) + 1e-6 > _LEAST_DETAIL * np.mean(old * old))


def _are_alike(one: Floats, other: Floats) -> bool:
    if not one.size:
        return False
    shared = np.mean((one - one.mean()) * (other - other.mean()))
    return bool(shared > _LEAST_LIKENESS * one.std() * other.std() + 1e-7)


def _hides_nothing(step: Step) -> bool:
    return step.filter.name in _HIDE_NOTHING and step.blend == BLEND.default


def _may_hide_anywhere(step: Step) -> bool:
    if not step.enabled or isinstance(step.filter, GeometryFilter):
        return step.enabled and step.opacity != 1
    stays_in_mask = isinstance(step.filter, BlurFilter) or step.filter.name in _HIDE_NOTHING
    return not (_hides_nothing(step) or (step.mask and stays_in_mask))


def _read(metadata: FileMetadata) -> tuple[Gain, Floats] | None:
    """Upright, with the brightness of the file's own picture at the map's size."""
    origin, turn, kind = metadata.origin, metadata.orientation, metadata.file_format
    with suppress(OSError, ValueError, FileError):
        if not origin or stamp_of(origin.path) != origin.stamp:
            return None
        data = origin.path.read_bytes()
        gain = jpeg.gain_of(data) if kind == "JPEG" else gain_items.gain_of(data, kind == "AVIF")
        stops = upright(gain.stops, turn)
        height, width = stops.shape[:2]
        plain = next(read_frames(origin.path, enough_side=max(width, height)))
        return gain._replace(stops=stops), _brightness(plain, (width, height))
    return None


def _brightness(image: Image, size: Size) -> Floats:
    """As a JPEG's own luma. What is transparent does not show."""
    pixels = np.atleast_3d(image.pixels)
    pixels = pixels if pixels.dtype == np.uint8 else np.nan_to_num(to_unit(pixels)).clip(0, 1)
    small = as_rgb(np.atleast_3d(to_unit(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))))
    luma = small[..., :3] @ np.array([0.299, 0.587, 0.114], FLOAT32)
    return np.asarray(luma * small[..., 3] if small.shape[2] == 4 else luma)


def _by_brightness(after: Floats, before: Floats, stops: Floats) -> Floats:
    """Each pixel gets the mean gain that the file has for its brightness."""
    bands = np.rint(before * _BANDS).astype(np.intp).ravel()
    counts, sums = (
        np.convolve(np.bincount(bands, weights, _BANDS + 1), (1, 4, 6, 4, 1), "same")
        for weights in (None, stops.mean(axis=2).ravel())
    )
    used = np.flatnonzero(counts)
    rising = np.maximum.accumulate(sums[used] / counts[used])  # a dip would draw contours
    return np.interp(after * _BANDS, used, rising).astype(FLOAT32)[..., None]


def unrolled(image: Image) -> Gain:
    """What a tone map took from the highlights: the inverse of the shoulder of a camera's curve."""
    squares = np.square(_light(image).clip(0, 1))
    stops = -0.5 * np.log2(np.maximum(1 - squares, 0.25**_MOST_UNROLLED))
    return Gain(np.asarray(stops, FLOAT32), (0, 0))


def _light(image: Image, gain: Gain | None = None) -> Floats:
    """RGB with white at 1. Measurements count as they are shown."""
    values = as_rgb(colour_of(to_unit(np.atleast_3d(image.pixels), image.value_range)))
    if (shown := image._metadata.display_range) and not is_hdr(image):
        values = to_unit(values, shown)
    with np.errstate(all="ignore"):
        light = np.nan_to_num(encoding_of(image).decode(values)).clip(-100, 100)
    if gain:
        stops = _resized(gain.stops, (light.shape[1], light.shape[0]))
        light = (light + gain.offsets[0]) * np.exp2(stops) - gain.offsets[1]
    return np.asarray(light)


def made(image: Image, conversion: Conversion, gain: Gain | None) -> Gain:
    """The map from the plain picture of that conversion to the image's light, with any gain."""
    samples = convert(image, replace(conversion, flatten=False))[0]
    written = profiles.encoding_for(conversion.profile)
    plain = written.decode(as_rgb(colour_of(to_unit(samples))))
    light = converted(_light(image, gain), encoding_of(image).linearised(), written.linearised())
    light = light.clip(0, cicp.brightest(cicp.PQ))
    stops = np.log2((light + _OFFSET) / (plain + _OFFSET))
    if image.alpha and samples.shape[2] in (2, 4):  # the file does not show what is transparent
        stops *= to_unit(samples[..., -1:])
    return Gain(np.asarray(stops, FLOAT32), (_OFFSET, _OFFSET))


def _resized(values: Array, size: Size) -> Floats:
    return np.atleast_3d(cv2.resize(values, size))


def finished(gain: Gain, covered: Array, size: Size) -> Gain:
    """No gain under a watermark or a caption, nor in the border of a picture that has that size."""
    height, width = covered.shape
    stops = _resized(gain.stops, (width, height))
    stops[cv2.dilate(covered.view(np.uint8), np.ones((3, 3), np.uint8)) > 0] = 0
    across, down = size[0] - width, size[1] - height
    sides = (down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0)
    return gain._replace(stops=np.pad(stops, sides))


def as_pq(image: Image, gain: Gain | None) -> Image:
    """As if it had been read from a PQ file in BT.2020."""
    light, pixels = _light(image, gain), np.atleast_3d(image.pixels)
    profile = profiles.described(cicp.PRIMARIES[cicp.BT_2020], 1.0)
    encoding = replace(profiles.encoding_for(profile), signal="pq")
    light = converted(light, encoding_of(image).linearised(), encoding)
    peak = min(max(float(light.max()), 1), cicp.brightest(cicp.PQ))
    metadata = replace(
        FileMetadata.of(image._metadata),
        profile=profile,
        encoding=encoding,
        display_range=(0, peak),
        colour_codes=(cicp.BT_2020, cicp.PQ),
    )
    light = np.dstack([light, to_unit(pixels[..., colour_of(pixels).shape[2] :])])
    return Image(light.astype(FLOAT32), linear=True, alpha=image.alpha, _metadata=metadata)
