"""Panoramas and focus stacks with a known truth, beside OpenCV's Stitcher, Hugin and enfuse."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

import culens
from benchmarks.common import Row, parser_for, print_table, save, wall_milliseconds
from culens.engine.choice import open_engine
from culens.model.colour import SRGB
from culens.model.samples import Array
from tests.support.merging import as_bytes, defocused, focus_stack, photographed, psnr, shaken

PARTS = "panorama", "focus", "commands"
_SPAN, _FRAME = 180, (720, 540)  # the degrees that the photograph spans, and a frame's size
_STITCH = """import sys, cv2
status, result = cv2.Stitcher.create().stitch([cv2.imread(each) for each in sys.argv[2:]])
sys.exit(status or not cv2.imwrite(sys.argv[1], result))"""
_ENFUSE = "--exposure-weight=0 --saturation-weight=0 --contrast-weight=1 --hard-mask"


def shots(world: Array, views: Sequence[tuple[int, int]], spoilt: bool) -> list[Array]:
    """At the photograph's own scale. `spoilt` adds a zoom lens's faults and automatic exposure."""
    focal = world.shape[1] / np.radians(_SPAN) / np.hypot(*_FRAME) * 2
    frames = []
    for at, view in enumerate(views):
        faults = {"bend": 0.04, "falloff": 0.3, "gain": (1, 0.7, 0.85)[at % 3]} if spoilt else {}
        frame = photographed(world, _FRAME, focal, *view, span=_SPAN, **faults)
        frames.append(as_bytes(frame, 0.004, at))
    return frames


def against(world: Array, result: Array, size: tuple[int, int]) -> float:
    """The PSNR of its middle, after the best affine map and the best gains."""
    left, top = (result.shape[1] - size[0]) // 2, (result.shape[0] - size[1]) // 2
    middle = result[top : top + size[1], left : left + size[0]].astype(np.float32) / 255
    x, y = cv2.minMaxLoc(cv2.matchTemplate(world, middle, cv2.TM_CCOEFF_NORMED))[3]
    matrix = np.array([[1, 0, x], [0, 1, y]], np.float32)
    for blur in 31, 5:
        ours, true = middle[..., 1].copy(), world[..., 1].copy()
        ending = cv2.TERM_CRITERIA_COUNT, 40, 0
        matrix = cv2.findTransformECC(ours, true, matrix, cv2.MOTION_AFFINE, ending, None, blur)[1]
    truth = cv2.warpAffine(world, matrix, size, flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP)
    light = SRGB.decode(middle)
    gains = SRGB.decode(truth).mean(axis=(0, 1)) / light.mean(axis=(0, 1))
    return float(psnr(SRGB.encode(light * gains), truth))


def panoramas(photo: Array) -> Iterator[Row]:
    world = cv2.resize(photo, (2400, 1600), interpolation=cv2.INTER_AREA)
    row = [(yaw, 0) for yaw in (17, -51, 51, -17)]
    rows = [(yaw, pitch) for yaw in (0, -34, 34) for pitch in (-13, 13)]
    for name, views, size in ("a row of 4", row, (1900, 440)), ("2 rows of 3", rows, (1450, 760)):
        for spoilt in False, True:
            frames = shots(world, views, spoilt)
            ours = culens.merge(frames, "panorama", projection="spherical")
            stitcher = cv2.Stitcher.create()
            status, theirs = stitcher.stitch([each[..., ::-1].copy() for each in frames])
            fails = status or len(stitcher.component()) < len(frames)
            yield {
                "frames": name + ", poor lens, automatic exposure" * spoilt,
                "culens dB": against(world, ours, size),
                "Stitcher dB": "leaves frames out"
                if fails
                else against(world, theirs[..., ::-1], size),
            }


def written(frames: Sequence[Array], folder: Path, extension: str) -> list[str]:
    paths = [str(folder / f"frame_{at}.{extension}") for at in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        cv2.imwrite(path, frame[..., ::-1])
    return paths


def run(*command: object) -> None:
    subprocess.run([*map(str, command)], check=True, capture_output=True)


def enfuse(paths: Sequence[str], output: Path, align: bool) -> None:
    if align:
        run("align_image_stack", "-m", "--use-given-order", "-a", output.parent / "moved", *paths)
        paths = [str(output.parent / f"moved{at:04}.tif") for at in range(len(paths))]
    run("enfuse", *_ENFUSE.split(), "--contrast-window-size=9", "-o", output, *paths)


def stacks(photo: Array, folder: Path) -> Iterator[Row]:
    far = cv2.resize(photo, (1200, 800), interpolation=cv2.INTER_AREA)
    depth = np.linspace(0, 6, 1200)[:, None]
    blurs = [defocused(far, radius / 2) for radius in range(25)]
    slope = [np.choose(np.abs(4 * (depth - at)).round().astype(int), blurs) for at in range(7)]
    breathing = [shaken(each, at, -at, 0, 1 + 0.006 * at) for at, each in enumerate(slope)]
    outline = np.zeros((800, 1200, 1), np.float32)
    outline = cv2.line(cv2.circle(outline, (600, 400), 260, [1], -1), (90, 0), (200, 800), [1], 6)
    near = far[::-1, ::-1].copy()
    cases = {
        "a slope": (slope, far),
        "that with a change of scale": (breathing, far),
        "a subject before a scene": focus_stack(near, far, outline, 5, 3),
        "a subject before white": focus_stack(near, np.full_like(far, 0.9), outline, 5, 3),
    }
    for name, (exact, truth) in cases.items():
        frames = [as_bytes(each, 0.004, at) for at, each in enumerate(exact)]
        align = exact is breathing
        ours = culens.merge(frames, "focus", align=align)
        row: Row = {"stack": name, "culens dB": float(psnr(ours, truth, 30))}
        if shutil.which("enfuse"):
            enfuse(written(frames, folder, "tif"), output := folder / "fused.tif", align)
            row["enfuse dB"] = float(psnr(cv2.imread(str(output))[..., ::-1], truth, 30))
        yield row


def commands(photo: Array, folder: Path, size: tuple[int, int]) -> Iterator[Row]:
    """From five JPEG files to one, with warm caches."""
    world, output = cv2.resize(photo, (2400, 1600)), folder / "merged.jpg"
    sharp = cv2.resize(photo, _FRAME, interpolation=cv2.INTER_AREA)
    sets = {
        "panorama": shots(world, [(yaw, 0) for yaw in range(-60, 61, 30)], spoilt=True),
        "focus": [as_bytes(shaken(defocused(sharp, at), 0, 0, 0, 1 + at / 200)) for at in range(5)],
    }
    for mode, frames in sets.items():
        paths = written([cv2.resize(each, size) for each in frames], folder, "jpg")
        ours = sys.executable, "-m", "culens", "merge", mode, *paths, "-o", output, "--overwrite"
        run(*ours)
        row: Row = {"mode": mode, "culens ms": wall_milliseconds(lambda c=ours: run(*c), 1)}
        if mode == "panorama":
            theirs = sys.executable, "-c", _STITCH, output, *paths
            row["Stitcher ms"] = wall_milliseconds(lambda c=theirs: run(*c), 1)
        elif shutil.which("enfuse"):
            row["Hugin and enfuse ms"] = wall_milliseconds(
                lambda p=paths: enfuse(p, output, True), 1
            )
        yield row


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--width", type=int, default=5660, help="of the commands' frames")
    options = parser.parse_args()
    photo = culens.read(options.photo).pixels[..., :3].astype(np.float32) / 255
    results = dict[str, object](engine=open_engine("auto").description)
    print(results["engine"])
    with tempfile.TemporaryDirectory() as folder:
        parts = {
            "panorama": panoramas(photo),
            "focus": stacks(photo, Path(folder)),
            "commands": commands(photo, Path(folder), (options.width, options.width * 3 // 4)),
        }
        for name in options.parts:
            results[name] = rows = [*parts[name]]
            print(f"\n{name}")
            print_table(rows)
            save(options.output, "stitching", results)


if __name__ == "__main__":
    main()
