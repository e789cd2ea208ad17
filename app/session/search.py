"""Finding filters by a few typed letters."""

import difflib

from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical
from culens.filters.registry import all_filters

_LAST_OF_NAMES = 2  # of the ranks
_LIKE_A_TYPO = 0.75
# What people call a filter whose name and help do not say it.
_OTHER_NAMES = {
    "heal": "remove, retouch, erase, clone, spot removal, dust, blemish, repair",
    "fill": "remove, erase, inpaint, content-aware, object removal",
    "cutout": "remove background, transparent, matte, extract",
    "unsharp_mask": "sharpening, sharpness, crisp",
    "deconvolve": "sharpening, sharpness, deblur, focus",
    "overlay": "watermark, logo, signature, stamp, texture, double exposure",
    "color_mixer": "sky, skin, foliage, HSL, selective colour, luminance",
    "color_grade": "split toning, colour wheels, colour balance, grading",
    "dehaze": "sky, fog, mist",
    "tone": "sky, recovery, fill light, backlight",
    "exposure": "brighter, brighten, darker, darken, lighten, dodge, burn",
    "white_balance": "warmer, warmth, cooler, colour cast, kelvin, WB",
    "hue_saturation": "vivid, colourful",
    "grayscale": "greyscale, monochrome, desaturate, B&W, BW",
    "local_contrast": "clarity, texture, structure",
    "denoise": "noise reduction, high ISO, grainy",
    "nl_means": "noise reduction",
    "lens_blur": "bokeh, background, depth of field, defocus",
    "gaussian_blur": "soften",
    "pixelate": "mosaic, censor, anonymise, hide a face",
    "defringe": "purple fringing, chromatic aberration",
    "lens_correction": "chromatic aberration, barrel, fisheye",
    "perspective": "keystone, upright, verticals, transform",
    "crop": "straighten, horizon, level, trim, aspect ratio",
    "rotate": "turn",
    "resize": "smaller, shrink, enlarge, downsize, upscale",
    "flip": "mirror",
    "invert": "negative",
    "curves": "tone curve, fade",
    "lut": "film look, cube",
    "tone_map": "HDR",
}


def search_filters(query: str) -> list[type[Filter]]:
    """The best match first. An empty query finds all, in the order of the menus."""
    kinds = all_filters()
    ranks: dict[type[Filter], tuple[int, ...]] = {
        kind: (rank,) for kind in kinds if (rank := _rank(kind, _spelled(query))) is not None
    }
    if not ranks:  # "remove a spot": those that know most of the words
        words = [_spelled(word) for word in query.split() if len(word) > 2]
        for kind in kinds:
            found = [rank for word in words if (rank := _rank(kind, word)) is not None]
            if close := [rank for rank in found if rank <= _LAST_OF_NAMES]:
                ranks[kind] = (-len(close), sum(close))
    if ranks:
        return sorted(ranks, key=ranks.__getitem__)
    names = {_spelled(name): kind for kind in kinds for name in (*_others(kind), kind.label)}
    close_names = difflib.get_close_matches(_spelled(query), names, cutoff=_LIKE_A_TYPO)
    return list(dict.fromkeys(names[name] for name in close_names))


def _spelled(text: str) -> str:
    return canonical(text).replace("color", "colour").replace("gray", "grey")


def _others(kind: type[Filter]) -> list[str]:
    return _OTHER_NAMES.get(kind.name, "").split(", ")


def _rank(kind: type[Filter], wanted: str) -> int | None:
    names = _spelled(kind.label), _spelled(kind.name)
    others = [word for other in _others(kind) for word in (other, *other.split())]
    sliders = " ".join(f"{parameter.label} {parameter.name}" for parameter in kind.parameters)
    matches = (
        any(name.startswith(wanted) for name in names),
        any(wanted in name for name in names),
        any(_spelled(other).startswith(wanted) for other in others),
        *(wanted in _spelled(place) for place in (kind.menu, sliders, kind.help)),
    )
    return matches.index(True) if any(matches) else None
