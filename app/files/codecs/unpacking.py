"""From a raw file that LibRaw has opened to its `Sensor`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import rawpy

from culens.files.channels import upright
from culens.model.colour import Triple
from culens.model.lens import LensProfile, Point
from culens.model.placement import Region
from culens.model.samples import Array
from culens.model.sensor import GREEN, Calibration, Sensor
from culens.model.temperature import D65_KELVIN, SRGB_TO_XYZ

ORIENTATIONS = {0: 1, 1: 2, 2: 4, 3: 3, 4: 5, 5: 8, 6: 6, 7: 7}  # LibRaw's flips, as EXIF's
_LEAST_SATURATION = 0.75  # of the stated white


def unpack(
    opened: rawpy.RawPy, is_dng: bool, described: Callable[[Sensor], Sensor] = lambda it: it
) -> Sensor:
    orientation = ORIENTATIONS.get(opened.sizes.flip, 1)
    opened.unpack()
    sensor = _as_recorded(opened) or _demosaiced(opened)
    sizes, whole = opened.sizes, Region(0, 0, *sensor.size)
    left, top = sizes.crop_left_margin - sizes.left_margin, sizes.crop_top_margin - sizes.top_margin
    crop = Region(left, top, sizes.crop_width, sizes.crop_height)
    fits = sensor.size == (sizes.width, sizes.height) and crop.within(sensor.size) == crop
    sensor = framed(described(sensor), crop if fits else whole, orientation)
    return sensor if is_dng else _with_real_saturation(sensor, opened)


def framed(sensor: Sensor, crop: Region, orientation: int) -> Sensor:
    """Cropped and upright, in memory of its own. Its shading and profile are those of the crop."""
    samples = upright(sensor.samples[crop.slices], orientation)
    samples = samples.reshape(*samples.shape[:2], *sensor.samples.shape[2:])
    owner = samples.base if isinstance(samples.base, np.ndarray) else samples
    if not (samples.flags.c_contiguous and owner.flags.owndata):  # LibRaw frees its own
        samples = samples.copy()
    if sensor.shading is not None:
        sensor = replace(sensor, shading=np.ascontiguousarray(upright(sensor.shading, orientation)))
    if profile := sensor.shot.profile:
        sensor = replace(sensor, shot=sensor.shot._replace(profile=_turned(profile, orientation)))
    if not sensor.pattern:
        return replace(sensor, samples=samples)
    # A small mosaic with the same corners shows where each place of the pattern goes.
    rows, columns = np.indices((2 + crop.height % 2, 2 + crop.width % 2), np.uint8)
    places = (rows + crop.y % 2) % 2 * 2 + (columns + crop.x % 2) % 2
    order = upright(places, orientation)[:2, :2].ravel()
    moved: dict[str, Any] = {
        name: tuple(getattr(sensor, name)[place] for place in order)
        for name in ("pattern", "black", "white")
    }
    return replace(sensor, samples=samples, **moved)


def _turned(profile: LensProfile, orientation: int) -> LensProfile:
    def turned(vector: Point) -> Point:
        x, y = vector[::-1] if orientation >= 5 else vector
        return -x if orientation in (2, 3, 6, 7) else x, -y if orientation in (3, 4, 7, 8) else y

    distortions = (it._replace(tangential=turned(it.tangential)) for it in profile.distortions)
    return profile._replace(distortions=tuple(distortions), centre=turned(profile.centre))


def is_bayer(pattern: tuple[int, ...]) -> bool:
    return sorted(pattern) == [0, 1, 1, 2] and pattern[0] + pattern[3] == 2


def _as_recorded(opened: rawpy.RawPy) -> Sensor | None:
    """Of a Bayer mosaic, a grey sensor or a linear file. Its samples are still LibRaw's."""
    samples, sizes = opened.raw_image_visible, opened.sizes
    if opened.num_colors not in (1, 3) or sizes.pixel_aspect != 1:
        return None
    if samples.shape[:2] != (sizes.height, sizes.width):  # a sensor that lies diagonally
        return None
    channels, pattern = [0, 1, 2][: opened.num_colors], tuple[int, ...]()
    if samples.ndim == 3:
        samples = samples[..., :3] if opened.num_colors == 3 else samples[..., 0]
    elif opened.num_colors == 3:
        if opened.raw_pattern.shape != (2, 2):
            return None
        rows, columns = sizes.top_margin + np.arange(2), sizes.left_margin + np.arange(2)
        channels = [opened.raw_color(row, column) for row in rows for column in columns]
        pattern = tuple(GREEN if each == 3 else each for each in channels)
        if not is_bayer(pattern):
            return None
    return Sensor(
        samples,
        pattern=pattern,
        black=tuple(opened.black_level_per_channel[each] for each in channels),
        white=(opened.white_level,) * len(channels),
        neutral=_neutral(opened.camera_whitebalance),
        calibrations=_calibrations(opened),
    )


def _demosaiced(opened: rawpy.RawPy) -> Sensor:
    """By LibRaw, which darkens the picture until its most amplified channel fits."""
    neutral, calibrations = _neutral(opened.camera_whitebalance), _calibrations(opened)
    is_rgb = opened.num_colors == 3
    balance = (neutral or _neutral(opened.daylight_whitebalance)) if is_rgb else None
    gains = [min(balance) / each for each in balance] if balance else [1.0] * 3
    if opened.raw_image.ndim == 2:
        _remove_hot_samples(
            opened.raw_image_visible, min(opened.black_level_per_channel), opened.white_level
        )
    samples = opened.postprocess(
        gamma=(1, 1),
        no_auto_bright=True,
        adjust_maximum_thr=0,
        output_bps=16,
        user_flip=0,
        use_camera_wb=not is_rgb and bool(neutral),
        user_wb=[*gains, gains[GREEN]] if is_rgb else None,
        highlight_mode=rawpy.HighlightMode.Ignore if is_rgb else rawpy.HighlightMode.Clip,
        output_color=rawpy.ColorSpace.raw if is_rgb else rawpy.ColorSpace.sRGB,
    )
    sensor = Sensor(samples, black=(0, 0, 0), white=tuple(65535 * each for each in gains))
    return replace(sensor, neutral=neutral, calibrations=calibrations) if is_rgb else sensor


def _remove_hot_samples(mosaic: Array, black: int, white: int) -> None:
    """In place, for any pattern. Light that a lens has drawn would also raise the nearest ones."""
    inner, outer = np.ones((3, 3), np.uint8), np.ones((7, 7), np.uint8)
    inner[1, 1] = outer[2:5, 2:5] = 0
    near, far = cv2.dilate(mosaic, inner), cv2.dilate(mosaic, outer)
    at = np.nonzero(cv2.subtract(mosaic, cv2.max(near, far)) > white // 50)
    own, nearest, around = (each[at].astype(float) for each in (mosaic, near, far))
    is_hot = (own - around > around - black) & (own - around > 10 * (nearest - around))
    mosaic[at] = np.where(is_hot, cv2.medianBlur(mosaic, 3)[at], mosaic[at])


def _neutral(gains: list[float]) -> Triple | None:
    red, green, blue = gains[:3]
    return (green / red, 1.0, green / blue) if min(red, green, blue) > 0 else None


def _calibrations(opened: rawpy.RawPy) -> tuple[Calibration, ...]:
    """LibRaw has its own matrix for a camera, or else the file's in another form."""
    matrix, to_srgb = opened.rgb_xyz_matrix[:3], opened.color_matrix[:, :3]
    daylight = _neutral(opened.daylight_whitebalance)
    if not matrix.any() and daylight and np.linalg.det(to_srgb):
        matrix = np.diag(daylight) @ np.linalg.inv(SRGB_TO_XYZ @ to_srgb)
    if opened.num_colors != 3 or not np.linalg.det(matrix):
        return ()
    red, green, blue = map(tuple, matrix.tolist())
    return (Calibration(D65_KELVIN, (red, green, blue)),)


def _with_real_saturation(sensor: Sensor, opened: rawpy.RawPy) -> Sensor:
    """Many sensors are full below the greatest number that their format can hold."""
    black, white = max(sensor.black), max(sensor.white)
    brightest = (float(sensor.samples[::3].max()) - black) / (white - black)
    stated = min(opened.camera_white_level_per_channel or [0]) / opened.white_level
    full = min(each for each in (1, brightest, stated) if each > _LEAST_SATURATION)
    return replace(sensor, saturation=sensor.saturation * full)
