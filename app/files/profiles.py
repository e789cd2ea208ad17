"""ICC profiles: what one means, making one, and converting colours between them."""

import io
import struct
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from PIL import ImageCms

from culens.files.libraries import imagecodecs
from culens.files.stamps import stamp_of
from culens.files.threads import filled
from culens.model.colour import SRGB, Encoding, Floats
from culens.model.display import is_tone_mapped
from culens.model.errors import FileError, UsageError
from culens.model.image import Image, encoding_of
from culens.model.samples import Array, DType, ValueRange, from_unit, to_unit

_MODES = {b"GRAY": "L", b"RGB ": "RGB", b"CMYK": "CMYK"}
_LEVELS = np.arange(256, dtype=np.uint8)
_D50 = (0.3457, 0.3585)
SRGB_CHROMATICITIES = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)
# Y under D65 of a colour whose XYZ is given under D50, as in a profile (Bradford's method).
_D65_LUMINANCE = (-0.0282895, 1.0099416, 0.0210077)
# Every third 8-bit level, so that lcms is asked about the table's nodes exactly.
_NODES = np.arange(0, 256, 3, dtype=np.uint8)
# Each with its title, its primaries and white, and its gamma where that is not sRGB's curve.
NAMED = {
    "srgb": ("sRGB", SRGB_CHROMATICITIES, None),
    "display-p3": ("Display P3", (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329), None),
    "adobe-rgb": ("Adobe RGB", (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, 0.3127, 0.329), 563 / 256),
    "prophoto": ("ProPhoto RGB", (0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001, *_D50), 1.8),
}
_MOST_BYTES = 16_000_000  # about what a JPEG holds


def named(name: str) -> bytes:
    """One of `NAMED`, or the RGB profile in that file. Raises UsageError."""
    if name.lower() in NAMED:
        return built_in("sRGB") if name.lower() == "srgb" else _titled(*NAMED[name.lower()])
    if not (stamp := stamp_of(Path(name))) or not Path(name).is_file():
        raise UsageError(f"the profile {name} is neither a file nor one of {', '.join(NAMED)}")
    return _in_file(Path(name).absolute(), stamp)


@lru_cache(maxsize=4)
def _in_file(path: Path, stamp: object) -> bytes:
    try:
        with path.open("rb") as file:
            profile = file.read(_MOST_BYTES)
        if mode_of(profile) == "RGB":
            _transform(built_in("sRGB"), profile, "RGB")
            return profile
    except OSError as error:
        raise UsageError(f"cannot read the profile {path}: {error.strerror or error}") from None
    except ImageCms.PyCMSError:
        pass
    raise UsageError(f"{path} is not an ICC profile that RGB pictures can be converted to")


@cache
def _titled(title: str, chromaticities: tuple[float, ...], gamma: float | None) -> bytes:
    """Other programs show a profile's description, which lcms makes the same for all."""
    profile, text = bytearray(described(chromaticities, gamma)), title.encode("utf-16-be")
    tag = struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(text), 28) + text
    struct.pack_into(">II", profile, profile.index(b"desc", 132) + 4, len(profile), len(tag))
    profile += tag + bytes(-len(tag) % 4)
    profile[:4], profile[84:100] = len(profile).to_bytes(4), bytes(16)  # its size and digest
    return bytes(profile)


@cache
def built_in(name: Any) -> bytes:
    """The profile "sRGB" or "LAB"."""
    return ImageCms.ImageCmsProfile(ImageCms.createProfile(name)).tobytes()


@lru_cache(maxsize=32)
def mode_of(profile: bytes | None) -> str | None:
    """Pillow's name for its colour model, or None for a profile that cannot be used."""
    if not profile or profile[16:20] not in _MODES:
        return None
    mode = _MODES[profile[16:20]]
    try:
        _transform(profile, built_in("sRGB"), mode)
    except ImageCms.PyCMSError:
        return None
    return mode


def convert_bytes(pixels: Array, source: bytes, target: bytes | None = None) -> Array:
    """8-bit pixels in the source profile as 8-bit RGB in the target profile, by default sRGB."""
    mode = _MODES[source[16:20]]
    transform = _transform(source, target or built_in("sRGB"), mode)

    def strip(rows: slice) -> Array:
        own = pixels[rows]
        return np.asarray(
            transform.apply(PIL.Image.frombytes(mode, own.shape[1::-1], own.tobytes()))
        )

    return filled(np.empty((*pixels.shape[:2], 3), np.uint8), strip)


def _transform(source: bytes, target: bytes, mode: str) -> ImageCms.ImageCmsTransform:
    # lcms's shortcuts cost several levels in the shadows. Whole CMYK images need their speed.
    flags = ImageCms.Flags.HIGHRESPRECALC if mode == "CMYK" else ImageCms.Flags.NOOPTIMIZE
    return ImageCms.buildTransform(io.BytesIO(source), io.BytesIO(target), mode, "RGB", flags=flags)


def colour_cube(levels: Array) -> Array:
    """Every RGB colour made of the levels, as an image whose pixels run [blue, green, red]."""
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")
    return np.stack([red, green, blue], axis=3).reshape(-1, len(levels), 3)


@lru_cache(maxsize=32)
def is_srgb(profile: bytes | None) -> bool:
    """Whether converting to sRGB would move no colour by more than a level."""
    if profile is None:
        return True
    colours = _LEVELS[None, :, None] if mode_of(profile) == "L" else colour_cube(_LEVELS[::17])
    return bool(np.abs(convert_bytes(colours, profile).astype(int) - colours).max() <= 1)


def are_alike(profile: bytes | None, other: bytes) -> bool:
    """Whether it is a profile of the other's primaries and curve."""
    if profile is None or (colorants := _colorants(profile)) is None:
        return False
    curves = grey_curve(profile).astype(int) - grey_curve(other)
    return bool(np.abs(colorants - _colorants(other)).max() < 2e-3 and np.abs(curves).max() <= 1)


def grey_curve(profile: bytes) -> Array:
    """The sRGB level of each of the profile's 256 greys."""
    ramp = _LEVELS[None, :, None].repeat(1 if mode_of(profile) == "L" else 3, axis=2)
    return convert_bytes(ramp, profile)[0, :, 1]


@lru_cache(maxsize=32)
def encoding_for(profile: bytes | None) -> Encoding:
    if profile is None or is_srgb(profile):
        return SRGB
    curve = _fitted_curve(grey_curve(profile))
    if (colorants := _colorants(profile)) is None:
        return curve
    weights = colorants @ _D65_LUMINANCE
    red, green, blue = (weights / weights.sum()).tolist()
    curve = replace(curve, luminance=(red, green, blue))
    if has_srgb_primaries(profile):
        return curve
    primaries = colorants @ np.linalg.inv(np.asarray(_colorants(built_in("sRGB"))))
    # A profile's numbers are rounded, and greys must stay grey.
    first, second, third = map(tuple, (primaries / primaries.sum(axis=0)).tolist())
    return replace(curve, primaries=(first, second, third))


def _fitted_curve(shown: Array) -> Encoding:
    """The parametric curve that comes closest to what lcms makes of the greys.

    Measuring them serves every kind of profile alike: gamma, parametric, curve table or 3D table.
    """
    values, wanted = to_unit(_LEVELS), to_unit(shown)

    def error(curve: Encoding) -> float:
        return float(np.mean((SRGB.encode(curve.decode(values)) - wanted) ** 2) ** 0.5 * 255)

    rounding_error = 0.35  # in levels; rounding alone gives 0.29
    usual = [SRGB, SRGB.linearised(), _curve(563 / 256, 0), _curve(1.8, 0)]
    if error(best := min(usual, key=error)) < rounding_error:
        return best
    light = SRGB.decode(wanted)
    candidates = [_curve(_gamma(values, light, lift), lift) for lift in np.linspace(0, 0.2, 41)]
    return min([best, *candidates], key=error)


def _gamma(values: Floats, light: Floats, lift: float) -> float:
    upper = values > 0.25
    base = np.log((values[upper] + lift) / (1 + lift))
    return float(np.clip(base @ np.log(light[upper].clip(1e-6)) / (base @ base), 0.1, 10))


def _curve(gamma: float, lift: float) -> Encoding:
    """A power curve, lifted and joined to black by its tangent as sRGB's is."""
    if lift == 0 or gamma <= 1 + lift:
        return replace(SRGB.linearised(), gamma=gamma)
    scale, knee = 1 / (1 + float(lift)), float(lift) / (gamma - 1)
    slope = (scale * knee + 1 - scale) ** gamma / knee
    return Encoding(gamma, scale, 1 - scale, slope, knee)


def _colorants(profile: bytes) -> Array | None:
    """XYZ of red, green and blue, where the profile has them."""
    tags = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    red, green, blue = tags.red_colorant, tags.green_colorant, tags.blue_colorant
    return np.array([red[0], green[0], blue[0]]) if red and green and blue else None


@lru_cache(maxsize=32)
def described(
    chromaticities: tuple[float, ...] | None,
    gamma: float | None,
    span: ValueRange = (0.0, 1.0),
    *,
    is_grey: bool = False,
) -> bytes:
    """A profile in which `span` runs from black to white. None means sRGB's primaries or curve."""
    curve: dict[str, Any] = {"gamma": gamma}
    if gamma is None or span != (0, 1):
        values = to_unit(np.linspace(0, 1, 1024, dtype=np.float32), span).clip(0, 1)
        light = values**gamma if gamma else SRGB.decode(values)
        curve = {"transferfunction": from_unit(light, np.uint16)}
    if is_grey:
        return bytes(imagecodecs().cms_profile("gray", whitepoint=_D50, **curve))
    points = chromaticities or SRGB_CHROMATICITIES
    return bytes(
        imagecodecs().cms_profile("rgb", whitepoint=points[6:], primaries=points[:6], **curve)
    )


@lru_cache(maxsize=32)
def with_curve(profile: bytes | None, *, linear: bool, grey: bool = False) -> bytes:
    """A profile of the same primaries that is linear, or has the sRGB curve."""
    gamma = 1.0 if linear else None
    if grey or profile is None or (colorants := _colorants(profile)) is None:
        return described(None, gamma, is_grey=grey)
    points = colorants[:, :2] / colorants.sum(axis=1, keepdims=True)
    return described((*points.ravel().tolist(), *_D50), gamma)


def has_srgb_primaries(profile: bytes | None) -> bool:
    if profile is None or (colorants := _colorants(profile)) is None:
        return True
    return bool(np.abs(colorants - _colorants(built_in("sRGB"))).max() < 1e-3)


def to_xyz(chromaticities: tuple[float, ...]) -> Array:
    """The matrix from linear RGB of the given red, green, blue and white to XYZ."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    points = np.array([x, y, 1 - x - y])
    primaries, white = points[:, :3], points[:, 3] / y[3]
    return np.asarray(primaries * np.linalg.solve(primaries, white))


def display_table(image: Image, monitor_profile: bytes | None = None) -> Floats | None:
    """The 3D table from the texture's colours to the monitor's, indexed [blue, green, red].

    None where no conversion is needed.
    The texture holds the image's own values. Linear ones it holds encoded with the sRGB curve,
    and tone mapped ones as sRGB.
    Equal tables are the same read-only object, so a caller can skip uploading one again.
    """
    if monitor_profile is not None and mode_of(monitor_profile) != "RGB":
        raise FileError("the monitor profile is not an ICC profile for RGB")
    profile = image._metadata.profile
    if encoding_of(image).is_linear:
        usual = is_tone_mapped(encoding_of(image)) or has_srgb_primaries(profile)
        profile = None if usual else with_curve(profile, linear=False)
    if is_srgb(profile):
        profile = None
    if profile == monitor_profile or (profile is None and is_srgb(monitor_profile)):
        return None
    return _display_table(profile or built_in("sRGB"), monitor_profile)


@lru_cache(maxsize=4)
def _display_table(profile: bytes, monitor_profile: bytes | None) -> Floats:
    nodes = _NODES
    if mode_of(profile) == "L":
        # A filter may have added colour, so the curve applies to each channel.
        nodes, profile = grey_curve(profile)[nodes], built_in("sRGB")
    shown = convert_bytes(colour_cube(nodes), profile, monitor_profile)
    table = to_unit(shown).reshape(len(nodes), len(nodes), len(nodes), 3)
    table.flags.writeable = False
    return table


def convert_floats(colour: Floats, source: bytes, *, linear: bool = False) -> Floats:
    """Grey or RGB values as sRGB, or as linear light in its primaries. Nothing is clipped."""
    target = with_curve(None, linear=True) if linear else built_in("sRGB")
    if mode_of(source) == "L":
        column = _convert_deep(colour.reshape(-1, 1), source, target, "gray")
        return column[..., 1].reshape(colour.shape)
    if colour.shape[2] == 1:
        return _convert_deep(colour.repeat(3, axis=2), source, target, "rgb")[..., 1:2]
    return _convert_deep(colour, source, target, "rgb")


def convert_between(colour: Floats, source: bytes | None, target: bytes) -> Floats:
    """RGB values. Under a profile for grey, its curve applies to each channel."""
    if source and mode_of(source) == "L":
        colour, source = convert_floats(colour, source), None
    return _convert_deep(colour, source or built_in("sRGB"), target, "rgb")


def cmyk_to_srgb(inks: Array, profile: bytes | None) -> Array:
    def without_profile(rows: slice) -> Array:
        *colours, black = cv2.split(1 - to_unit(inks[rows]))
        return from_unit(np.asarray(cv2.merge([each * black for each in colours])), inks.dtype)

    if profile is None or mode_of(profile) != "CMYK":
        return filled(np.empty((*inks.shape[:2], 3), inks.dtype), without_profile)
    if inks.dtype == np.uint8:
        return convert_bytes(inks, profile)
    deep = from_unit(to_unit(inks), np.uint16)
    srgb = _convert_deep(deep, profile, built_in("sRGB"), "cmyk")
    return from_unit(to_unit(srgb), inks.dtype)


def lab_to_srgb(lab: Array, dtype: DType) -> Array:
    source, target = built_in("LAB"), built_in("sRGB")
    return from_unit(_convert_deep(lab.astype(np.float32), source, target, "lab"), dtype)


def _convert_deep(values: Array, source: bytes, target: bytes, model: str) -> Array:
    settings = {"colorspace": model, "outcolorspace": "rgb", "planar": False}
    values = np.ascontiguousarray(values)
    return np.asarray(imagecodecs().cms_transform(values, source, target, **settings))
