"""Images to and from other programs: the clipboard, and drag and drop."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData
from PySide6.QtGui import QColorSpace, QImage

from culens.model.image import Image
from culens.model.samples import Array, full_range
from culens.render.sources import Still
from culens.session.presets import apply_preset
from culens.session.session import Session
from culens.ui.text import path_of

_FORMATS = {
    1: QImage.Format.Format_Grayscale8,
    3: QImage.Format.Format_RGB888,
    4: QImage.Format.Format_RGBA8888,
}


def as_qimage(pixels: Array) -> QImage:
    """A copy of 8-bit pixels."""
    pixels = np.atleast_3d(pixels)
    pixels = np.ascontiguousarray(pixels[..., [0, 0, 0, 1]] if pixels.shape[2] == 2 else pixels)
    height, width, channels = pixels.shape
    return QImage(pixels.data, width, height, width * channels, _FORMATS[channels]).copy()


def can_take(offer: QMimeData) -> bool:
    return bool(_paths_in(offer)) or offer.hasImage()


def take(offer: QMimeData, session: Session) -> None:
    """Files come before pixels, since they have the full depth. A preset is applied."""
    if paths := _paths_in(offer):
        presets = [path for path in paths if path.suffix.lower() == ".json"]
        if images := [path for path in paths if path not in presets]:
            session.browser.open(images)
        else:
            apply_preset(session.document, presets[0])
    elif offer.hasImage() and not (picture := QImage(offer.imageData())).isNull():
        session.browser.show(Still(_as_image(picture)), "Pasted image")
    else:
        session.document.say("There is no image or file to paste.", "clipboard")


def _paths_in(offer: QMimeData) -> list[Path]:
    return [path_of(url) for url in offer.urls() if url.isLocalFile()]


def _as_image(picture: QImage) -> Image:
    if picture.colorSpace().isValid():
        picture = picture.convertedToColorSpace(QColorSpace(QColorSpace.NamedColorSpace.SRgb))
    is_deep = picture.depth() > 32 or picture.format() == QImage.Format.Format_Grayscale16
    converted = picture.convertToFormat(QImage.Format.Format_RGBA64 if is_deep else _FORMATS[4])
    samples = np.frombuffer(converted.constBits(), np.uint16 if is_deep else np.uint8)
    pixels = samples.reshape(picture.height(), picture.width(), 4)
    is_opaque = pixels[..., 3].min() == full_range(pixels.dtype)[1]
    return Image(pixels[..., : 3 if is_opaque else 4].copy())
