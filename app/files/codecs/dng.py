"""From a DNG to its `Sensor`, by the file's own tags. LibRaw ignores many of them."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, DATATYPE, PHOTOMETRIC

from culens.files.codecs import opcodes
from culens.files.codecs.decoding import CUT_OFF, check_size
from culens.files.codecs.opcodes import Opcode
from culens.files.codecs.unpacking import framed, is_bayer
from culens.model.errors import FileError
from culens.model.lens import Shot
from culens.model.placement import Region
from culens.model.samples import Array
from culens.model.sensor import Calibration, Sensor
from culens.model.temperature import D65_KELVIN, neutral_for_xy

_ROW_INTERLEAVE, _COLUMN_INTERLEAVE, _EXPOSURE_OFFSET = 50975, 52547, 51109
_OPCODE_LISTS = 51008, 51009, 51022  # of the stored samples, of linear ones, and of the picture
# The tags of each calibration: its light, the matrix of the model, and that of the very camera.
_CALIBRATIONS = (50778, 50721, 50723), (50779, 50722, 50724), (52529, 52531, 52530)
# By EXIF's LightSource.
_KELVIN = {1: 5500, 2: 4150, 3: 2850, 4: 5500, 9: 5500, 10: 6500, 11: 7500, 12: 6400, 13: 5050}
_KELVIN |= {14: 4150, 15: 3525, 16: 2925, 17: 2856, 18: 4874, 19: 6774, 20: 5503, 22: 7504}
_KELVIN |= {23: 5003, 24: 3200}
# In stops. A cinema camera states the headroom of its log curve, which would bleach a photograph.
_MOST_BASELINE, _MOST_FOR_CINEMA = 10, 1


class Dng:
    """Raises FileError if its samples are cut off."""

    def __init__(self, tiff: tifffile.TiffFile) -> None:
        self.warnings: dict[str, None] = {}
        self._first: Any = tiff.pages.first
        try:
            pages: list[Any] = [*tiff.pages, *(self._first.pages or ())]
        except tifffile.TiffFileError:
            raise FileError(CUT_OFF) from None
        kinds = PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW
        found = (page for page in pages if page.photometric in kinds and not page.subfiletype)
        self._page: Any = next(found, None)
        if not self._page or _end_of(self._page) > tiff.filehandle.size:
            raise FileError(CUT_OFF)
        check_size(self._page.imagewidth, self._page.imagelength)
        stated = int(self._numbers("Orientation", 1)[0])
        self.orientation = stated if stated in range(1, 9) else 1
        self._lists = [self._opcodes(tag) for tag in _OPCODE_LISTS]
        self._pattern = tuple(self._numbers("CFAPattern").astype(int).tolist())

    @property
    def is_usual(self) -> bool:
        """Whether it has square pixels that are a Bayer mosaic, grey or RGB."""
        page, (across, down) = self._page, self._numbers("DefaultScale", 1, 1)
        if page.photometric == PHOTOMETRIC.LINEAR_RAW:
            return page.samplesperpixel in (1, 3) and across == down
        is_square = self._numbers("CFALayout", 1)[0] == 1 and across == down
        return page.samplesperpixel == 1 and is_square and is_bayer(self._pattern)

    def sensor(self, by_libraw: Callable[[], Array]) -> Sensor:
        """Of a usual file. `by_libraw` gives all stored samples, after the linearisation table."""
        page, (_, linear, final) = self._page, self._lists
        pattern = self._pattern if page.photometric == PHOTOMETRIC.CFA else ()
        samples = self._samples(by_libraw)[self._active_area().slices]
        count = len(pattern) or page.samplesperpixel
        most = 1 if page.dtype.kind == "f" else 2**page.bitspersample - 1
        white = np.resize(self._numbers("WhiteLevel", most), count)
        black = self._black(samples, bool(pattern))
        changes = [each for each in (*linear, *final) if each.kind in opcodes.OF_VALUES]
        if np.max(black) >= white.min():
            raise FileError("its white level is not above its black level")
        if black.ndim > 1 or changes:
            samples = self._normalised(samples, black, white, changes)
            black, white = np.zeros(count), np.ones(count)
        sensor = Sensor(
            samples, pattern=pattern, black=(*black.tolist(),), white=(*white.tolist(),)
        )
        return framed(self._described(sensor, self._crop()), self._crop(), self.orientation)

    def completed(self, sensor: Sensor) -> Sensor:
        """For an unusual file's samples, which LibRaw has demosaiced."""
        described = self._described(sensor, self._crop())
        if sensor.calibrations:
            return described
        return replace(described, neutral=None, calibrations=())  # they are sRGB already

    def _numbers(self, tag: str | int, *default: float) -> Array:
        """Of the samples' directory, or else the first. A fraction over 0 counts as absent."""
        found = self._page.tags.get(tag) or self._first.tags.get(tag)
        value = found.value if found else default
        numbers = np.ravel([*value] if isinstance(value, bytes) else value).astype(float)
        if found and found.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
            with np.errstate(all="ignore"):
                numbers = numbers[::2] / numbers[1::2]
        is_usable = np.isfinite(numbers).all() and len(numbers) >= len(default)
        return numbers if is_usable else np.array(default, float)

    def _opcodes(self, tag: int) -> list[Opcode]:
        found = []
        with self._skipping_damage():
            found = [*opcodes.opcodes_in(bytes(self._page.tags.valueof(tag, b"")))]
        for each in found:
            if not (each.is_optional or opcodes.WARP <= each.kind <= opcodes.WARP_2):
                self.warnings[
                    f"it asks for a correction (opcode {each.kind}) that culens lacks"
                ] = None
        return found

    @contextmanager
    def _skipping_damage(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except (ValueError, LookupError, ArithmeticError, struct.error, cv2.error):
            self.warnings["one of its corrections is damaged, and is left out"] = None

    def _samples(self, by_libraw: Callable[[], Array]) -> Array:
        page, stored = self._page, self._lists[0]
        # LibRaw knows the cameras' many kinds of lossless JPEG and of packed bits.
        is_packed = page.compression == COMPRESSION.NONE and page.bitspersample % 8
        table = self._numbers("LinearizationTable").astype(np.uint16)
        if page.compression == COMPRESSION.JPEG or is_packed:
            samples, table = by_libraw(), table[:0]
            samples = samples[..., : page.samplesperpixel] if samples.ndim == 3 else samples
        else:
            samples = page.asarray()
            samples = np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples
            for axis, tag in enumerate((_ROW_INTERLEAVE, _COLUMN_INTERLEAVE)):
                if (fields := int(self._numbers(tag, 1)[0])) > 1:
                    order = np.argsort(np.arange(samples.shape[axis]) % fields, kind="stable")
                    samples = samples.take(np.argsort(order), axis)
        samples = samples[..., 0] if samples.shape[2:] == (1,) else samples
        if not samples.size or samples.shape[:2] != (page.imagelength, page.imagewidth):
            raise FileError("the file is damaged")
        if samples.dtype.kind == "f" or samples.itemsize > 2:
            samples = np.nan_to_num(samples.astype(np.float32), False, 0, 1, 0)
        else:
            samples = np.require(samples, np.uint16, "W")
        for opcode in stored:
            with self._skipping_damage():
                if opcode.kind in (opcodes.BAD_VALUE, opcodes.BAD_PLACES) and samples.ndim == 2:
                    opcodes.mend(opcode, samples)
                elif opcode.kind in opcodes.OF_VALUES:
                    opcodes.change_values(opcode, values := samples.astype(np.float32), 65535)
                    samples[...] = np.rint(values.clip(0, 65535))
        return table.take(samples, mode="clip") if len(table) else samples

    def _active_area(self) -> Region:
        size = self._page.imagewidth, self._page.imagelength
        top, left, bottom, right = map(int, self._numbers("ActiveArea", 0, 0, *size[::-1])[:4])
        return Region(left, top, right - left, bottom - top).within(size) or Region(0, 0, *size)

    def _crop(self) -> Region:
        """In the active area."""
        size = self._active_area()[2:]
        origin, sides = (
            self._numbers("DefaultCropOrigin", 0, 0),
            self._numbers("DefaultCropSize", *size),
        )
        crop = Region(*map(round, (*origin[:2], *sides[:2]))).within(size)
        return crop if crop and min(crop[2:]) > 1 else Region(0, 0, *size)

    def _black(self, samples: Array, is_mosaic: bool) -> Array:
        """For each place of the pattern or each channel, or else for each sample."""
        rows, columns = self._numbers("BlackLevelRepeatDim", 1, 1)[:2].astype(int).clip(1, 8)
        black = np.resize(
            self._numbers("BlackLevel", 0), (rows, columns, self._page.samplesperpixel)
        )
        down, across = self._numbers("BlackLevelDeltaV", 0), self._numbers("BlackLevelDeltaH", 0)
        height, width = samples.shape[:2]
        if down.any() or across.any() or max(rows, columns) > 1 + is_mosaic:
            black = black.astype(np.float32)[np.arange(height) % rows][
                :, np.arange(width) % columns
            ]
            black += np.resize(down, (height, 1, 1)) + np.resize(across, (width, 1))
            return np.reshape(black, samples.shape)
        return np.broadcast_to(black, (2, 2, 1)).ravel() if is_mosaic else black.ravel()

    def _normalised(
        self, samples: Array, black: Array, white: Array, changes: list[Opcode]
    ) -> Array:
        levels = samples.astype(np.float32)
        if black.ndim == 1 and len(black) == 4:
            for own, (row, column) in zip(black, np.ndindex(2, 2), strict=True):
                levels[row::2, column::2] -= own
        else:
            levels -= black
        levels *= 1 / (white[: self._page.samplesperpixel] - black.max()).astype(np.float32)
        for opcode in changes:
            with self._skipping_damage():
                opcodes.change_values(opcode, levels, 1)
        return np.nan_to_num(levels, False, 0, 1, 0)

    def _described(self, sensor: Sensor, crop: Region) -> Sensor:
        """With its colours, and the corrections for that crop."""
        size, (stored, linear, final) = self._active_area()[2:], self._lists
        shading = profile = None
        for listed, pattern in ((*stored, *linear), sensor.pattern), (final, ()):
            if gains := [it for it in listed if it.kind in (opcodes.GAIN_MAP, opcodes.VIGNETTE)]:
                with self._skipping_damage():
                    found = opcodes.shading(gains, size, crop, pattern)
                    found = found[..., [0, 0, 0]] if sensor.colours == 1 else found
                    shading = found if shading is None else shading * found
        for opcode in *linear, *final:
            if opcode.kind in (opcodes.WARP, opcodes.FISHEYE, opcodes.WARP_2) and not profile:
                with self._skipping_damage():
                    profile = opcodes.lens_profile(opcode, size, crop)
        stops = self._numbers("BaselineExposure", 0)[0] + self._numbers(_EXPOSURE_OFFSET, 0)[0]
        most = _MOST_FOR_CINEMA if "FrameRate" in self._first.tags else _MOST_BASELINE
        sensor = replace(
            sensor,
            calibrations=self._calibrations() if sensor.colours == 3 else (),
            baseline_exposure=float(np.clip(stops, -_MOST_BASELINE, most)),
            shading=shading,
            shot=Shot(profile=profile, is_evenly_lit=shading is not None),
        )
        neutral, white = self._numbers("AsShotNeutral"), self._numbers("AsShotWhiteXY")
        if len(neutral) == 3 and neutral.min() > 0:
            red, green, blue = (neutral / neutral[1]).tolist()
            return replace(sensor, neutral=(red, green, blue))
        is_colour = len(white) == 2 and white.min() > 0 and white.sum() < 1
        return replace(sensor, neutral=neutral_for_xy(sensor, *white)) if is_colour else sensor

    def _calibrations(self) -> tuple[Calibration, ...]:
        found: dict[float, Calibration] = {}
        balance = np.diag(self._numbers("AnalogBalance", 1, 1, 1)[:3])
        for light, of_model, of_camera in _CALIBRATIONS:
            if len(matrix := self._numbers(of_model)) == 9:
                own = self._numbers(of_camera, *np.eye(3).ravel())[:9].reshape(3, 3)
                matrix = balance @ own @ matrix.reshape(3, 3)
                kelvin = _KELVIN.get(int(self._numbers(light, 0)[0]), D65_KELVIN)
                if abs(np.linalg.det(matrix)) > 1e-6:
                    red, green, blue = map(tuple, matrix.tolist())
                    found[kelvin] = Calibration(kelvin, (red, green, blue))
        return tuple(found.values())


def _end_of(page: Any) -> int:
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)


@contextmanager
def dng_in(file: BinaryIO) -> Iterator[Dng | None]:
    """None for any other raw file."""
    file.seek(0)
    if file.read(4) not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
        yield None
        return
    with tifffile.TiffFile(file, offset=0) as tiff:
        yield Dng(tiff) if tiff.pages and tiff.pages.first.is_dng else None
