"""Renders assets/sample.jpg, a mountain lake at sunset, from seeded noise alone.

Run it with the project's Python. Distances are in kilometres and colours in linear light.
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

WIDTH, HEIGHT, HORIZON = 2400, 1600, 930
FOCAL = 2300  # pixels
EYE = 0.012  # above the water
SUN_SLOPE = 0.13  # the sun stands low on the left

random = np.random.default_rng(11)
LATTICE = random.random((256, 256), np.float32)
ACROSS = ((np.arange(WIDTH) - WIDTH / 2) / FOCAL).astype(np.float32)
DEPTHS = np.geomspace(1.2, 17, 2200, dtype=np.float32)[:, None]


def colour(*rgb: float) -> Array:
    return np.array(rgb, np.float32)


def ramp(value: Array, start: float, end: float) -> Array:
    share = np.clip((value - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def mix(first: Array, second: Array, share: Array) -> Array:
    return first + (second - first) * share[..., None]


def noise(x: Array, y: Array) -> Array:
    """Smooth, from 0 to 1."""
    x, y = (np.floor(v) % 256 + ramp(v % 1, 0, 1) for v in np.broadcast_arrays(x, y))
    x, y = x.astype(np.float32), y.astype(np.float32)
    return cv2.remap(LATTICE, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def fractal(x: Array, y: Array, octaves: int, gain: float = 0.5, ridged: bool = False) -> Array:
    total, weight = 0, 1
    for octave in range(octaves):
        value = noise(x, y)
        if ridged:
            value = (1 - np.abs(2 * value - 1)) ** 1.6 * weight
            weight = np.clip(value * 1.5 + 0.3, 0, 1)
        total = total + value * gain**octave
        x, y = 1.62 * x - 1.21 * y + 17.3, 1.21 * x + 1.62 * y + 5.1
    return total * (1 - gain)


def sky() -> Array:
    up = np.linspace(HORIZON / FOCAL, 0, HORIZON, dtype=np.float32)[:, None]
    glow = np.exp(-(((ACROSS + 0.5) / 0.6) ** 2) - ((up - 0.07) / 0.17) ** 2)
    light = mix(colour(0.95, 0.45, 0.33), colour(0.2, 0.27, 0.5), ramp(up, 0.02, 0.29))
    light = mix(light, colour(0.035, 0.12, 0.33), ramp(up, 0.19, 0.46))
    light = light + colour(1.1, 0.5, 0.08) * (glow**1.5 + 1.2 * glow**6)[..., None]

    x, y = 1.5 * ACROSS / (up + 0.07) + 31, 1.7 / (up + 0.07) + 3
    x = x + 0.8 * fractal(x + 9, y, 4) + 0.35 * y
    cloud = fractal(x, y, 8, 0.58)
    lit = ramp(cloud - fractal(x - 0.1, y + 0.13, 8, 0.58), -0.05, 0.08)
    shade = mix(colour(0.17, 0.13, 0.26), colour(0.7, 0.3, 0.22), glow)
    shine = mix(colour(1.05, 0.36, 0.3), colour(2.4, 1.0, 0.3), glow)
    return mix(light, mix(shade, shine, lit), 0.92 * ramp(cloud, 0.49, 0.68))


def terrain() -> tuple[Array, Array]:
    """Heights and colours, by depth and by column of the picture."""
    x, z = ACROSS * DEPTHS, DEPTHS

    def hill(middle: float, depth: float, wide: float, deep: float) -> Array:
        return np.exp(-(np.hypot(0.2, np.hypot((x - middle) / wide, (z - depth) / deep)) ** 1.5))

    massif = 2.25 * hill(0.9, 8.6, 1.5, 1.9) + 1.5 * hill(3.5, 7.8, 1.3, 1.6)
    massif += 1.35 * hill(-1.5, 10.2, 1.3, 1.7) + 1.5 * hill(-6, 14.5, 3.5, 1.8)
    shores = 0.42 * hill(2.2, 3.6, 1.2, 0.8) + 0.4 * hill(-2.6, 4.6, 1.3, 0.8)
    ridges = fractal(x * 0.62 + 3.4, z * 0.62 + 8.2, 10, 0.5, ridged=True)
    height = (massif + shores) * (0.62 + 0.72 * ridges) - 0.035

    slope_x = np.gradient(height, axis=1) * FOCAL / z
    slope_z = np.gradient(height, z[:, 0], axis=0) - slope_x * ACROSS
    level = 1 / np.sqrt(1 + slope_x**2 + slope_z**2)
    speckle = fractal(x * 14, z * 14 + height * 30, 5, 0.7)
    strata = fractal(x * 2, height * 38 + x * 6, 4, 0.65)
    ground = mix(colour(0.07, 0.06, 0.06), colour(0.36, 0.28, 0.23), strata * speckle * 2)
    snow = ramp(level + 0.3 * height + 0.35 * speckle, 1.16, 1.24) * ramp(height, 0.45, 0.9)
    ground = mix(ground, colour(0.9, 0.9, 0.93), snow)
    woods = mix(colour(0.005, 0.02, 0.012), colour(0.1, 0.15, 0.04), noise(x * 170, z * 60) ** 2)
    ground = mix(ground, woods, ramp(height + 0.4 * speckle - 0.3 * level, 0.5, 0.36))

    # Each row runs along the sun's rays, so a running maximum casts the shadows.
    tilted = height + SUN_SLOPE * x
    sunlit = ramp(tilted - np.maximum.accumulate(tilted, axis=1), -0.2, 0)
    facing = np.clip((0.85 * slope_x + 0.3 * slope_z + 0.2) * level, 0, 1)
    direct = facing * sunlit * (0.25 + 0.75 * ramp(height, 0.3, 1.2))
    ambient = (0.2 + 0.8 * level) * (0.6 + 0.8 * ridges)
    lit = ground * (
        colour(3.6, 1.25, 0.42) * direct[..., None] + colour(0.2, 0.27, 0.48) * ambient[..., None]
    )
    haze = mix(colour(0.13, 0.17, 0.32), colour(0.85, 0.42, 0.27), ramp(ACROSS, 0.15, -0.7))
    mist = np.exp(-np.maximum(height, 0) / 0.22) * fractal(x * 0.9, z + height * 7, 4)
    return height, mix(lit, haze, 1 - np.exp(-((z / 17) ** 1.7) * (1 + 5 * mist)))


def project(picture: Array, height: Array, colours: Array, eye: float) -> None:
    """Paints the nearest land on each ray. An eye below the water sees the reflection."""
    rise = np.maximum.accumulate(np.where(height > 0, (height - eye) * FOCAL / DEPTHS, -40), axis=0)
    rows = HORIZON - np.arange(len(picture))
    for column in range(WIDTH):
        hit = np.interp(rows, rise[:, column], np.arange(len(DEPTHS))).round().astype(int)
        cover = np.clip(rise[-1, column] - rows, 0, 1)
        hit = np.minimum(hit, rise[:, column].argmax())
        picture[:, column] = mix(picture[:, column], colours[hit, column], cover)


def plant(picture: Array, foot: tuple[float, float], tall: float, tint: Array) -> None:
    """A spruce, as drooping boughs with hanging twigs."""

    def stroke(start: NDArray[np.float64], end: NDArray[np.float64], shade: float) -> None:
        cv2.line(picture, np.int32(start * 2), np.int32(end * 2), (tint * shade).tolist(), 2)

    top = np.array(foot) - (random.normal(0, 0.015) * tall, tall)
    stroke(top, np.array(foot), 0.5)
    for share in random.uniform(0.02, 0.93, int(tall * 1.3)):
        root = top + (foot - top) * share
        reach = tall * 0.17 * share**0.85 * random.uniform(-1, 1)
        tip = (*root, reach, abs(reach) * random.uniform(0.05, 0.55))
        shade = random.uniform(0.4, 1.2) + random.random() ** 3 * 2.5 * (reach < 0)
        stroke(root, tip, shade)
        for along in random.random(int(abs(reach) / 1.6)):
            twig = root + (tip - root) * along
            stroke(twig, twig + random.normal((0, 0.012), 0.006) * tall, shade * (0.5 + along))


def headland(shore: int, start: int, end: int, tall: float, count: int, tint: Array) -> Array:
    """A wooded spit from column `start` to its tip at `end`, premultiplied and with alpha."""
    layer = np.zeros((shore * 2, WIDTH * 2, 4), np.float32)
    columns = np.arange(WIDTH * 2, dtype=np.float32)[None] / 2
    rows = np.arange(shore * 2, dtype=np.float32)[:, None] / 2
    inland = np.clip((columns - end) / (start - end), 0, 1)
    bank = tall * np.sqrt(inland) * (0.02 + 0.13 * fractal(columns / tall * 7, rows[:1], 5))
    for share in random.random(count) ** 0.8 * 0.92 + 0.08:
        column = end + (start - end) * share
        size = tall * (0.25 + 0.75 * share**0.7) * random.uniform(0.4, 1)
        plant(layer, (column, shore - 0.02 * tall), size, np.append(tint, 1))
    layer[..., 3] = layer[..., 3] > 0
    land = rows > shore - bank
    stones = fractal(columns / 9, rows / 4, 4, 0.7)[land] ** 3
    layer[land] = np.column_stack([tint * 0.5 + stones[:, None] * (0.1, 0.07, 0.05), stones >= 0])
    return cv2.resize(layer, (WIDTH, shore), interpolation=cv2.INTER_AREA)


def lay(picture: Array, layer: Array, top: int) -> None:
    region = picture[top : top + len(layer)]
    layer = layer[: len(region)]
    region[:] = region * (1 - layer[..., 3:]) + layer[..., :3]


def ripple(water: Array) -> Array:
    rows, columns = np.indices(water.shape[:2], np.float32)
    near = np.maximum(rows - HORIZON, 0) / (HEIGHT - HORIZON)
    x, z = ACROSS / (near + 0.06), 1 / (near + 0.06)
    breeze = ramp(fractal(x * 1.1 + 7, z * 1.6, 4), 0.48, 0.7)
    waves = fractal(x * 16, z * 85, 3) - 0.44
    rows += waves * (5 + 42 * near) * (0.5 + breeze)
    columns += (noise(x * 9, z * 120) - 0.5) * 9 * near
    water = cv2.GaussianBlur(water, (0, 0), 0.7, sigmaY=2.2)
    water = cv2.remap(water, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    water = mix(water, colour(0.4, 0.32, 0.42), breeze * (0.2 + 0.4 * waves) * (1 - near) ** 3)
    return mix(colour(0.002, 0.03, 0.045), water, 0.8 - 0.45 * near**0.8 + 0.2 * waves * near)


def develop(light: Array) -> NDArray[np.uint8]:
    """What a camera adds: bloom, a shoulder, darker corners and noise."""
    light = light + 0.05 * cv2.GaussianBlur(light, (0, 0), 30)
    rows = np.linspace(-0.35, 0.35, HEIGHT)[:, None]
    light = light * (1 - 0.6 * (rows**2 + ACROSS**2))[..., None]
    values = (1 - np.exp(-1.35 * np.maximum(light, 0))) ** (1 / 2.2)
    values += 0.35 * (ramp(values, 0, 1) - values)
    values += random.normal(0, 0.008, (HEIGHT, WIDTH, 1)) + random.normal(0, 0.004, values.shape)
    return np.clip(values * 255 + 0.5, 0, 255).astype(np.uint8)


def render() -> NDArray[np.uint8]:
    height, colours = terrain()
    above = np.pad(sky(), ((0, HEIGHT - HORIZON), (0, 0), (0, 0)), "edge")
    mirrored = above[:HORIZON].copy()
    project(above, height, colours, EYE)
    project(mirrored, height, colours, -EYE)
    water = np.concatenate([mirrored, mirrored[::-1]])[:HEIGHT]
    spits = [
        headland(HORIZON + 16, WIDTH, 1380, 80, 420, colour(0.022, 0.036, 0.052)),
        headland(HORIZON + 24, 0, 900, 120, 230, colour(0.05, 0.042, 0.036)),
        headland(HORIZON + 130, WIDTH + 40, 1790, 560, 26, colour(0.011, 0.018, 0.009)),
    ]
    for spit in spits:
        lay(water, spit[::-1], len(spit))
    above[HORIZON + 7 :] = ripple(water)[HORIZON + 7 :]
    for spit in spits:
        lay(above, spit, 0)
    return develop(above)


if __name__ == "__main__":
    target = Path(__file__).parent.parent / "assets" / "sample.jpg"
    cv2.imwrite(str(target), render()[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
