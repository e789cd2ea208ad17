"""The formulas of docs/masks.md and of W3C in float64. They read records, and import no engine."""

import itertools

import numpy as np
from scipy import ndimage


def smooth(numerator, width):
    if width == 0:
        return (numerator >= 0).astype(float)
    t = np.clip(numerator / width, 0, 1)
    return 3 * t**2 - 2 * t**3


def positions(width, height):
    """Of each pixel's centre, as complex numbers."""
    y, x = np.mgrid[:height, :width]
    return (x + 0.5 + 1j * (y + 0.5)) / max(width, height)


def oklch(rgb, linear=False):
    size = np.abs(rgb)
    light = np.sign(rgb) * np.where(size <= 0.04045, size / 12.92, ((size + 0.055) / 1.055) ** 2.4)
    r, g, b = np.moveaxis(rgb if linear else light, -1, 0)
    long = np.cbrt(0.4122214708 * r + 0.5363325363 * g + 0.0514459929 * b)
    medium = np.cbrt(0.2119034982 * r + 0.6806995451 * g + 0.1073969566 * b)
    short = np.cbrt(0.0883024619 * r + 0.2817188376 * g + 0.6299787005 * b)
    ab = 1.9779984951 * long - 2.4285922050 * medium + 0.4505937099 * short
    ab = ab + 1j * (0.0259040371 * long + 0.7827717662 * medium - 0.8086757660 * short)
    is_grey = (r == g) & (g == b)
    return {
        "lightness": np.clip(
            0.2104542553 * long + 0.793617785 * medium - 0.0040720468 * short, 0, 1
        ),
        "chroma": np.where(is_grey, 0, np.abs(ab)),
        "hue": np.where(is_grey, np.nan, np.angle(ab, deg=True) % 360),
    }


def distance_to_line(p, points):
    points = [complex(*point) for point in points]
    nearest = np.abs(p - points[0])
    for a, b in itertools.pairwise(points):
        t = np.clip(((p - a) / (b - a)).real, 0, 1) if a != b else 0
        nearest = np.minimum(nearest, np.abs(p - a - t * (b - a)))
    return nearest


def part_value(part, p, rgb, linear):
    if part["kind"] == "linear":
        a, b = complex(*part["from"]), complex(*part["to"])
        return 1 - smooth(((p - a) / (b - a)).real, 1)
    if part["kind"] == "radial":
        # With y pointing down, a positive angle turns clockwise.
        q = (p - complex(*part["centre"])) * np.exp(-1j * np.radians(part.get("degrees", 0)))
        rho = np.hypot(q.real / part["radii"][0], q.imag / part["radii"][1])
        return smooth(1 - rho, part.get("softness", 0.5))
    if part["kind"] == "brush":
        v = np.zeros(p.shape)
        for stroke in part["strokes"]:
            d = distance_to_line(p, stroke["points"])
            s = stroke.get("flow", 1) * smooth(
                1 - d / stroke["radius"], stroke.get("softness", 0.5)
            )
            v = v * (1 - s) if stroke.get("erase") else v + s * (1 - v)
        return v
    assert part["kind"] == "range"
    (a, b, c, d), x = part["stops"], oklch(rgb, linear)[part["channel"]]
    turns = (-360, 0, 360) if part["channel"] == "hue" else (0,)
    values = [smooth(x + turn - a, b - a) * smooth(d - x - turn, d - c) for turn in turns]
    return np.nan_to_num(np.max(values, axis=0))


def mask_values(mask, rgb, p=None, linear=False):
    """Without `refine`. `p` is for a picture whose pixels have moved."""
    p = positions(*rgb.shape[1::-1]) if p is None else p
    parts = mask["parts"]
    m = np.full(p.shape, float(bool(parts) and parts[0].get("op", "add") != "add"))
    for part in parts:
        v = part_value(part, p, rgb, linear)
        v = 1 - v if part.get("invert") else v
        m = {"add": np.maximum(m, v), "subtract": m * (1 - v), "intersect": m * v}[
            part.get("op", "add")
        ]
    if sigma := mask.get("feather"):
        pixel = abs(p[1, 0] - p[0, 0]), abs(p[0, 1] - p[0, 0])
        m = ndimage.gaussian_filter(m, sigma / np.array(pixel), mode="nearest", truncate=6)
    return 1 - m if mask.get("invert") else m


def stretched(plane, p, source_size):
    """Bilinear values of a plane that covers the source."""
    (height, width), long = plane.shape, max(source_size)
    x, y = p.real * long / source_size[0] * width, p.imag * long / source_size[1] * height
    return ndimage.map_coordinates(plane, [y - 0.5, x - 0.5], order=1, mode="nearest")


def guided(mask, rgb, radius, epsilon):
    """He, Sun and Tang's guided filter with a guide in colour, one window at a time."""

    def windows(values):
        padded = np.pad(values, [(radius, radius)] * 2 + [(0, 0)], "edge")
        view = np.lib.stride_tricks.sliding_window_view(padded, (2 * radius + 1,) * 2, (0, 1))
        return view.reshape(*values.shape, -1)

    colours, masks = windows(rgb), windows(mask[..., None])
    fits = np.empty((*mask.shape, 4))
    for at in np.ndindex(mask.shape):
        covariance = np.cov(colours[at], masks[at], bias=True)
        a = np.linalg.solve(covariance[:3, :3] + epsilon * np.eye(3), covariance[:3, 3])
        fits[at] = *a, masks[at].mean() - a @ colours[at].mean(axis=1)
    fits = windows(fits).mean(axis=3)
    return (fits[..., :3] * rgb).sum(axis=2) + fits[..., 3]


def lum(c):
    return 0.3 * c[0] + 0.59 * c[1] + 0.11 * c[2]


def set_lum(c, wanted):
    c = [each + wanted - lum(c) for each in c]
    level, n, x = lum(c), min(c), max(c)
    if n < -1e-15:
        c = [level + (each - level) * level / (level - n) for each in c]
    if x > 1 + 1e-15:
        c = [level + (each - level) * (1 - level) / (x - level) for each in c]
    return c


def sat(c):
    return max(c) - min(c)


def set_sat(c, s):
    low, middle, high = np.argsort(c)
    result = [0, 0, 0]
    if c[high] > c[low]:
        result[middle], result[high] = (c[middle] - c[low]) * s / (c[high] - c[low]), s
    return result


def hard_light(cb, cs):
    return cb * 2 * cs if cs <= 0.5 else SEPARABLE["screen"](cb, 2 * cs - 1)


def soft_light(cb, cs):
    if cs <= 0.5:
        return cb - (1 - 2 * cs) * cb * (1 - cb)
    d = ((16 * cb - 12) * cb + 4) * cb if cb <= 0.25 else cb**0.5
    return cb + (2 * cs - 1) * (d - cb)


SEPARABLE = {
    "normal": lambda cb, cs: cs,
    "multiply": lambda cb, cs: cb * cs,
    "screen": lambda cb, cs: cb + cs - cb * cs,
    "overlay": lambda cb, cs: hard_light(cs, cb),
    "darken": min,
    "lighten": max,
    "soft_light": soft_light,
    "difference": lambda cb, cs: abs(cb - cs),
}
NON_SEPARABLE = {
    "hue": lambda cb, cs: set_lum(set_sat(cs, sat(cb)), lum(cb)),
    "saturation": lambda cb, cs: set_lum(set_sat(cb, sat(cs)), lum(cb)),
    "color": lambda cb, cs: set_lum(cs, lum(cb)),
    "luminosity": lambda cb, cs: set_lum(cb, lum(cs)),
}


def blend(mode, backdrop, source):
    if mode in ("screen", "overlay", "soft_light", *NON_SEPARABLE):
        backdrop, source = backdrop.clip(0, 1), source.clip(0, 1)
    function = NON_SEPARABLE.get(mode) or (lambda cb, cs: [*map(SEPARABLE[mode], cb, cs)])
    pairs = zip(backdrop.reshape(-1, 3).tolist(), source.reshape(-1, 3).tolist(), strict=True)
    return np.reshape([function(cb, cs) for cb, cs in pairs], backdrop.shape)


def mixed(given, filtered, amount, mode="normal"):
    """Of RGB or RGBA. With alpha it is the same straight line between premultiplied colours."""
    amount = np.asarray(amount)[..., None]
    end = np.dstack([blend(mode, given[..., :3], filtered[..., :3]), filtered[..., 3:]])
    result = given + amount * (end - given)
    if given.shape[2] == 4:
        light = (1 - amount) * given[..., :3] * given[..., 3:] + amount * end[..., :3] * end[
            ..., 3:
        ]
        result[..., :3] = light / result[..., 3:]
    return result
