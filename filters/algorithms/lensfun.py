"""Finds lenses in Lensfun's database, and turns its measurements into profiles."""

import functools
import re
from importlib import import_module
from typing import Any

import numpy as np

from culens.filters.framework.names import canonical, suggestion
from culens.model.errors import UsageError
from culens.model.lens import Distortion, LensProfile, Shot

_UNIT = 100_000  # pixels in half the diagonal of the thin picture on which a distortion is sampled
_RADII = np.linspace(0.05, 1.2, 24)
_DISTANCE = 1000  # in metres; few files say where the lens was focused
_SMALLER_FRAME = 1.2  # than the camera's sensor, as in a crop mode; files round the focal length
_MARK = re.compile(r"(?:\b|Mk)(II|III|IV)\b")
# What Lensfun's names often lack, as in "| Art 012", "M.12-40mm" and "24.0-120.0 mm".
_SURPLUS = re.compile(r"\|.*|\bM\.(?=\d)|\.0(?!\d)| (?=mm)")
_NUMBERS_ALONE = re.compile(r"(mm|[\d\s.,:/fF-])*")


@functools.cache
def _database() -> Any:
    try:
        return import_module("lensfunpy").Database()
    except ImportError:
        raise UsageError(
            'the database of lenses needs an extra; install it with: pip install "culens[raw]"'
        ) from None


@functools.cache
def _lenses() -> dict[str, list[Any]]:
    """By name. Some were measured on several sizes of sensor."""
    found: dict[str, list[Any]] = {}
    for lens in _database().lenses:
        found.setdefault(_name_of(lens), []).append(lens)
    return found


def _name_of(lens: Any) -> str:
    maker, model = lens.maker or "", " ".join(lens.model.split())
    return model if canonical(maker.partition(" ")[0]) in canonical(model) else f"{maker} {model}"


def lens_names() -> list[str]:
    """Raises UsageError, as all of these do without the database."""
    return sorted(_lenses(), key=str.casefold)


@functools.lru_cache(maxsize=64)
def known_name(typed: str) -> str:
    """The database's spelling. Raises UsageError for a lens that it lacks."""
    if typed in _lenses():
        return typed
    for name in _lenses():
        if canonical(name) == canonical(typed):
            return name
    raise UsageError(f"Lensfun knows no lens {typed!r:.80}{suggestion(typed, _lenses())}")


@functools.cache
def _cameras() -> dict[tuple[str, str], Any]:
    ranked = sorted(_database().cameras, key=lambda each: not each.variant)  # the last one counts
    return {_camera_key(each.maker, each.model): each for each in ranked}


def _camera_key(maker: str, model: str) -> tuple[str, str]:
    """Makers have changed the rest of their names over the years."""
    return canonical(maker)[:4], canonical(model)


def _camera(shot: Shot) -> Any:
    return _cameras().get(_camera_key(shot.maker, shot.camera))


@functools.lru_cache(maxsize=256)
def lens_of(shot: Shot) -> str:
    """Its name, or nothing where that would be a guess. A wrong profile is worse than none."""
    if not (shot.focal_length and shot.camera) or not (camera := _camera(shot)):
        return ""
    # Lensfun gives a camera with a fixed lens a mount of its own, whose name is in lower case.
    if camera.mount[:1].islower():
        # The longer names are those with a converter.
        return min(map(_name_of, _database().find_lenses(camera)), key=len, default="")
    if not shot.lens:
        return ""
    named = functools.partial(_database().find_lenses, camera, None)
    found = [
        lens
        for lens in named(shot.lens) or named(_SURPLUS.sub("", shot.lens) or shot.lens)
        if lens.min_focal - 1 <= shot.focal_length <= lens.max_focal + 1
    ]
    if _NUMBERS_ALONE.fullmatch(shot.lens):
        # Those of the camera's maker are by far the likeliest, and Lensfun lacks many others.
        own = {_name_of(lens) for lens in found if lens.maker[:4] == camera.maker[:4]}
        return own.pop() if len(own) == 1 and "f" in shot.lens.lower() else ""
    same = (lens for lens in found if _MARK.findall(lens.model) == _MARK.findall(shot.lens))
    # All have the words that were asked for, and a longer name is that of another version.
    return min(map(_name_of, same), key=len, default="")


@functools.lru_cache(maxsize=256)
def profile_of(name: str, shot: Shot) -> LensProfile:
    """Raises UsageError for a zoom whose focal length is unknown."""
    lenses, camera = _lenses()[name], _camera(shot)
    crop = camera.crop_factor if camera else 0
    if shot.crop_factor > _SMALLER_FRAME * crop:
        crop = shot.crop_factor
    crop = crop or lenses[0].crop_factor
    # First those that were measured over the whole frame, and of these the nearest in size.
    lenses = sorted(
        lenses, key=lambda it: (it.crop_factor > 1.05 * crop, abs(it.crop_factor - crop))
    )
    shortest, longest = lenses[0].min_focal, lenses[0].max_focal
    if not shot.focal_length and shortest < longest:
        raise UsageError(
            f"{name} is a zoom, and the picture does not say its focal length; "
            "give that in a Lens Correction step"
        )
    focal = shot.focal_length or shortest
    falloff: tuple[float, ...] = ()
    for lens in lenses if shot.aperture else ():
        found = lens.interpolate_vignetting(focal, shot.aperture, _DISTANCE)
        if found and lens.crop_factor <= 1.05 * crop:
            square = (lens.crop_factor / crop) ** 2
            falloff = tuple(term * square**power for power, term in enumerate(found.terms, 1))
            break
    return LensProfile(name, _distortions(lenses[0], crop, focal), falloff=falloff)


def _distortions(lens: Any, crop: float, focal: float) -> tuple[Distortion, ...]:
    """Sampled, because their unit depends on an aspect ratio that lensfunpy does not tell."""
    modifier = import_module("lensfunpy").Modifier(lens, crop, 2 * _UNIT + 1, 3)
    modifier.initialize(focal, 8, scale=1, targeom=lens.type)  # a fisheye stays one
    read = modifier.apply_subpixel_geometry_distortion
    places = [read((1 + radius) * _UNIT, 1, 1, 1) for radius in _RADII]
    if places[0] is None:
        return ()
    drawn = np.array(places, float)[:, 0, 0, :, 0] / _UNIT - 1
    terms = np.polynomial.polynomial.polyfit(_RADII, drawn / _RADII[:, None], 6, w=_RADII)
    return tuple(Distortion(tuple(each)) for each in terms.T.tolist())
