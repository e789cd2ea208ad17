"""A caption's text, its font and its letters."""

import unicodedata
from contextlib import suppress
from datetime import datetime

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from culens.exporting.batch_plan import Template
from culens.files.metadata.exif import camera_facts
from culens.files.summary import summary_of
from culens.model.colour import Floats
from culens.model.errors import UsageError
from culens.model.image import Image
from culens.model.placement import Size
from culens.model.samples import to_unit

CAMERA_FIELDS = "maker", "camera", "lens", "focal_length", "aperture", "exposure", "iso"
# Pillow looks for these among the system's fonts. The later ones have further scripts.
_FONTS = (
    *("segoeui.ttf", "Helvetica.ttc", "NotoSans-Regular.ttf", "DejaVuSans.ttf"),
    *("LiberationSans-Regular.ttf", "NotoSansCJK-Regular.ttc", "msyh.ttc", "Arial Unicode.ttf"),
)
_HEIGHT = 0.02  # of the long edge
_LEAST_HEIGHT = 10


def check(caption: str, font: str | None) -> None:
    _font_for(_line(_template(caption).filled({})), font)


def _template(caption: str) -> Template:
    return Template(caption, "caption", CAMERA_FIELDS)


def text_for(caption: str, image: Image, number: int) -> str:
    """What the file does not say is left empty."""
    facts = {name.lower().replace(" ", "_"): text for name, text in camera_facts(image).items()}
    origin = image._metadata.origin
    date = summary_of(origin.path).taken if origin else datetime.now()
    own = {"stem": origin.path.stem if origin else "", "number": number, "date": date}
    return _line(_template(caption).filled({**facts, **own}))


def _line(text: str) -> str:
    plain = (" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in text)
    return unicodedata.normalize("NFC", "".join(plain)).strip()


def _font_for(text: str, name: str | None) -> ImageFont.FreeTypeFont:
    """The named one, or else the first that has every letter."""
    lacking = None
    for each in [name] if name else (*_FONTS, None):
        with suppress(OSError):
            font = ImageFont.truetype(each, 24) if each else ImageFont.load_default(24)
            assert isinstance(font, ImageFont.FreeTypeFont)
            if not (lacks := _lacking(font, text)):
                return font
            lacking = min(lacking or lacks, lacks, key=len)
    if lacking is None:
        raise UsageError(f"the font {name} is missing, or is no TrueType or OpenType font")
    subject = f"the font {name} lacks" if name else "the usual fonts lack"
    raise UsageError(f"{subject} the caption's {lacking!r:.40}; choose a font that has it")


def _lacking(font: ImageFont.FreeTypeFont, text: str) -> str:
    """The letters that it draws as it does a code that is no letter."""
    missing = bytes(font.getmask("\uffff"))
    letters = (each for each in dict.fromkeys(text) if unicodedata.category(each)[0] not in "ZCM")
    return "".join(each for each in letters if bytes(font.getmask(each)) == missing)


def drawn(
    text: str, font_name: str | None, size: Size, left: int, room: int, margin: int
) -> tuple[Floats, Floats]:
    """How much the letters and their shadow cover of a picture's last rows. Long text shrinks."""
    font, height = _font_for(text, font_name), max(_HEIGHT * max(size), _LEAST_HEIGHT)
    height = min(height, size[1] / 3)
    font = font.font_variant(size=max(height, 1))
    while (length := font.getlength(text)) > room and height > 1:
        height *= min(room / length, 0.98)
        font = font.font_variant(size=max(height, 1))
    margin = min(margin, size[1] // 4)
    strip = PIL.Image.new("L", (size[0], min(margin + round(2 * height) + 1, size[1])))
    ImageDraw.Draw(strip).text((left, strip.height - margin), text, 255, font, "ld")
    letters = to_unit(np.asarray(strip))
    shadow = np.minimum(2 * cv2.GaussianBlur(letters, (0, 0), max(height / 12, 0.8)), 0.7)
    return letters, shadow.astype(np.float32)
