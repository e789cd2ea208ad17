"""Camera raw files: their sensor's samples, or their embedded preview."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import rawpy

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.files.codecs import jpeg, raw_remains
from culens.files.codecs.decoding import CUT_OFF, Decoded, SensorPixels, check_size, mapped, size_of
from culens.files.codecs.dng import Dng, dng_in
from culens.files.codecs.unpacking import ORIENTATIONS, unpack
from culens.files.metadata.raw_tags import read_metadata
from culens.files.metadata.record import RAW, Raw
from culens.files.metadata.shot import shot_of
from culens.model.errors import FileError
from culens.model.lens import Shot
from culens.model.samples import Array
from culens.model.sensor import Sensor


def decode_still(file: BinaryIO, raw: Raw, enough_side: int | None = None) -> Decoded:
    """For a thumbnail, the sensor's samples stand in for a preview that the file lacks."""
    if raw == "preview" and (found := _preview(data := _whole(file), enough_side)):
        # To tell its tags LibRaw unpacks the whole file, which a preview cannot wait for.
        fields: dict[str, Any] = {**read_metadata(data, None), "orientation": found[1] or 1}
        return Decoded(found[0], file_format=RAW, raw=raw, reduction=0.5, **fields)
    if raw == "preview" and not enough_side:
        raise FileError("it has no embedded preview")
    settings = raw if isinstance(raw, SourceSettings) else NO_SETTINGS
    is_linear, is_halved = bool(settings.raw), bool(settings.developer and enough_side)
    pixels: Any
    if settings.developer:
        with _opened(data := _whole(file)) as opened:
            check_size(opened.sizes.raw_width, opened.sizes.raw_height)
            pixels, fields = _by_libraw(opened, is_linear, is_halved), _fields(data, opened)
    else:
        with dng_in(file) as dng:
            sensor, fields = _of_dng(file, dng) if dng else _unpacked(_whole(file))
        own = {"profile": sensor.shot.profile, "is_evenly_lit": sensor.shot.is_evenly_lit}
        shot = (shot_of(fields["exif"]) or Shot())._replace(**own)  # type: ignore[arg-type]
        pixels = SensorPixels(replace(sensor, shot=shot), is_linear)
    fields |= {"linear": is_linear, "reduction": 0.5 if is_halved else 1}
    return Decoded(pixels, is_upright=True, file_format=RAW, raw=settings, **fields)


def _whole(file: BinaryIO) -> bytes:
    """With the size, Python reads into place and does not join it to what is buffered."""
    size = size_of(file)
    file.seek(0)
    return file.read(size)


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[rawpy.RawPy]:
    with rawpy.RawPy() as opened:
        try:
            opened.open_buffer(io.BytesIO(data))
            yield opened
        except rawpy.LibRawUnsufficientMemoryError:
            raise MemoryError from None
        except rawpy.LibRawError as error:
            raise FileError(raw_remains.reason(data, error)) from None


def _fields(data: bytes, opened: rawpy.RawPy) -> dict[str, Any]:
    return read_metadata(data, opened) | {"orientation": ORIENTATIONS.get(opened.sizes.flip, 1)}


def _unpacked(data: bytes) -> tuple[Sensor, dict[str, Any]]:
    with _opened(data) as opened:
        check_size(opened.sizes.raw_width, opened.sizes.raw_height)
        sensor, fields = unpack(opened, is_dng=False), _fields(data, opened)
        if raw_remains.is_cut(data, if_unreadable=False):  # some of LibRaw's decoders fill in
            fields["warning"] = f"{CUT_OFF}, so a part of the picture may be missing"
        elif opened.num_colors == 3 and not sensor.calibrations:
            camera = raw_remains.camera_of(fields["exif"])
            fields["warning"] = f"{raw_remains.unknown(camera).strip()}, so its colours may be off"
    return sensor, fields


def _of_dng(file: BinaryIO, dng: Dng) -> tuple[Sensor, dict[str, Any]]:
    """The file is read whole only where LibRaw must unpack it."""
    with contextlib.ExitStack() as stack:

        def opened() -> rawpy.RawPy:
            return stack.enter_context(_opened(_whole(file)))

        if dng.is_usual:
            sensor = dng.sensor(lambda: opened().raw_image)
        else:
            sensor = unpack(opened(), is_dng=True, described=dng.completed)
    fields = {"orientation": dng.orientation, "warning": "; ".join(dng.warnings)}
    with mapped(file) as data:
        return sensor, read_metadata(data, None) | fields


def _by_libraw(opened: rawpy.RawPy, is_linear: bool, is_halved: bool) -> Array:
    """The picture on which earlier releases' saved edits were made."""
    opened.unpack()
    # Asked for a white balance that the camera did not record, LibRaw takes the scene for grey.
    has_balance = min(opened.camera_whitebalance[:3]) > 0
    settings = {"use_camera_wb": has_balance, "output_bps": 16, "half_size": is_halved}
    if not is_linear:
        return np.asarray(opened.postprocess(gamma=(2.4, 12.92), **settings))
    is_grey = opened.num_colors == 1
    pixels = opened.postprocess(
        gamma=(1, 1),
        no_auto_bright=True,
        adjust_maximum_thr=0,
        # Blending leaves a sensor of one colour black.
        highlight_mode=rawpy.HighlightMode.Clip if is_grey else rawpy.HighlightMode.Blend,
        **settings,
    )
    # LibRaw darkens until the most amplified channel fits. Here the sensor's white is 1 again.
    gains = (opened.camera_whitebalance if has_balance else opened.daylight_whitebalance)[:3]
    headroom = max(gains) / min(gains) if min(gains) > 0 and not is_grey else 1
    return np.asarray(pixels * np.float32(headroom / 65535))


def _preview(data: bytes, enough_side: int | None) -> tuple[Array, int] | None:
    """With its orientation."""
    # A damaged preview must not bar the sensor's data, nor the reverse.
    with contextlib.suppress(Exception), rawpy.RawPy() as opened:
        opened.open_buffer(io.BytesIO(data))
        try:
            embedded = opened.extract_thumb().data
        except rawpy.LibRawNoThumbnailError:
            if raw_remains.is_cut(data, if_unreadable=True):
                raise
            return None  # searching a whole file for one would hold up its samples
        orientation = ORIENTATIONS.get(opened.sizes.flip, 1)
        if not isinstance(embedded, bytes):
            return np.array(embedded), orientation
        return next(jpeg.decode(io.BytesIO(embedded), 0, enough_side)).pixels, orientation
    return raw_remains.preview_in(data, enough_side)
