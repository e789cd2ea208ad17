"""Converting colours: for the display, on reading CMYK and Lab, and for export."""

from functools import lru_cache

import numpy as np

from culens.files import profiles
from culens.files.libraries import codecs
from culens.model.colour import Floats
from culens.model.display import is_tone_mapped
from culens.model.errors import FileError
from culens.model.image import Image, encoding_of
from culens.model.samples import Array, DType, from_unit, to_unit

# Every third 8-bit level, so that lcms is asked about the table's nodes exactly.
_NODES = np.arange(0, 256, 3, dtype=np.uint8)


def display_table(image: Image, monitor_profile: bytes | None = None) -> Floats | None:
    """The 3D table from the texture's colours to the monitor's, indexed [blue, green, red].

    None where no conversion is needed.
    The texture holds the image's own values. Linear ones it holds encoded with the sRGB curve,
    and tone mapped ones as sRGB.
    Equal tables are the same read-only object, so a caller can skip uploading one again.
    """
    if monitor_profile is not None and profiles.mode_of(monitor_profile) != "RGB":
        raise FileError("the monitor profile is not an ICC profile for RGB")
    profile = image._metadata.profile
    if encoding_of(image).is_linear:
        usual = is_tone_mapped(encoding_of(image)) or profiles.has_srgb_primaries(profile)
        profile = None if usual else profiles.with_curve(profile, linear=False)
    if profiles.is_srgb(profile):
        profile = None
    if profile == monitor_profile or (profile is None and profiles.is_srgb(monitor_profile)):
        return None
    return _table(profile or profiles.built_in("sRGB"), monitor_profile)


@lru_cache(maxsize=4)
def _table(profile: bytes, monitor_profile: bytes | None) -> Floats:
    nodes = _NODES
    if profiles.mode_of(profile) == "L":
        # A filter may have added colour, so the curve applies to each channel.
        nodes, profile = profiles.grey_curve(profile)[nodes], profiles.built_in("sRGB")
    shown = profiles.convert_bytes(profiles.colour_cube(nodes), profile, monitor_profile)
    table = to_unit(shown).reshape(len(nodes), len(nodes), len(nodes), 3)
    table.flags.writeable = False
    return table


def convert(colour: Floats, source: bytes, *, linear: bool = False) -> Floats:
    """Grey or RGB values as sRGB, or as linear light in its primaries. Nothing is clipped."""
    target = profiles.with_curve(None, linear=True) if linear else profiles.built_in("sRGB")
    if profiles.mode_of(source) == "L":
        column = _transform(colour.reshape(-1, 1), source, target, "gray")
        return column[..., 1].reshape(colour.shape)
    if colour.shape[2] == 1:
        return _transform(colour.repeat(3, axis=2), source, target, "rgb")[..., 1:2]
    return _transform(colour, source, target, "rgb")


def cmyk_to_srgb(inks: Array, profile: bytes | None) -> Array:
    if profile is None or profiles.mode_of(profile) != "CMYK":
        paper = 1 - to_unit(inks)
        return from_unit(paper[..., :3] * paper[..., 3:], inks.dtype)
    if inks.dtype == np.uint8:
        return profiles.convert_bytes(inks, profile)
    deep = from_unit(to_unit(inks), np.uint16)
    srgb = _transform(deep, profile, profiles.built_in("sRGB"), "cmyk")
    return from_unit(to_unit(srgb), inks.dtype)


def lab_to_srgb(lab: Array, dtype: DType) -> Array:
    source, target = profiles.built_in("LAB"), profiles.built_in("sRGB")
    return from_unit(_transform(lab.astype(np.float32), source, target, "lab"), dtype)


def _transform(values: Array, source: bytes, target: bytes, model: str) -> Array:
    converted: Array = codecs().cms_transform(
        np.ascontiguousarray(values),
        source,
        target,
        colorspace=model,
        outcolorspace="rgb",
        planar=False,
    )
    return converted
