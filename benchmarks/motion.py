"""Optical flow and the filters in time, beside OpenCV and FFmpeg."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

import cv2
import numpy as np
from skimage import data

import culens
from benchmarks.cases import FIVE_STEPS
from benchmarks.common import SIZE, Row, parser_for, print_table, save, wall_milliseconds
from benchmarks.video import make_film, playing
from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.engine.cuda import layout
from culens.engine.cuda.engine import CudaEngine, shared_queue
from culens.engine.native import traits_of
from culens.filters.algorithms import flow
from culens.filters.algorithms.camera_motion import CameraMotion
from culens.model.samples import Array
from culens.render import film_analyses
from culens.render.sources import VideoSource
from culens.ui.application import application
from tests.filters.test_flow import by_opencv, error_of, on_cpu, waved
from tests.support.films import filmed, make_video, overlap_of, shake_in, with_subject

PARTS = "flow", "analysing", "playing", "denoising", "steadying", "interpolating", "tracking"
_NOISES = 5, 15  # in levels
_SPOT = {"kind": "radial", "centre": [0.5, 0.3], "radii": [0.06, 0.08]}
TRACKED = json.dumps({"filter": "pixelate", "mask": {"parts": [_SPOT], "track": 0.5}})


def flow_errors() -> Iterator[Row]:
    """The mean distance from the true flow, in pixels."""
    left, right, disparity = data.stereo_motorcycle()
    pairs = {"stereo_motorcycle": (left, right, np.dstack([-disparity, np.zeros_like(disparity)]))}
    photo = data.rocket()
    first, true = waved(photo, 9)
    pairs["a wavy shift"] = first, photo, true
    first, second, true = first.copy(), photo.copy(), true.copy()
    first[100:220, 150:270] = second[111:231, 133:253] = data.coffee()[150:270, 300:420]
    true[100:220, 150:270] = -17, 11
    pairs["that behind a moving square"] = first, second, true
    for name, (first, second, true) in pairs.items():
        errors = (float(error_of(each(first, second), true)) for each in (on_cpu, by_opencv))
        yield {"pair": name, **dict(zip(("culens", "DIS medium"), errors, strict=True))}


def flow_time(engine: Engine) -> Row:
    """In milliseconds at 1920×1080, with both pyramids."""
    pair = [cv2.resize(each, (1920, 1080)) for each in data.stereo_motorcycle()[:2]]
    row = {"pair": "ms at 1920×1080", "DIS medium": wall_milliseconds(lambda: by_opencv(*pair), 3)}
    if not isinstance(engine, CudaEngine):
        return row | {"culens": wall_milliseconds(lambda: on_cpu(*pair), 3)}
    with shared_queue(engine.device) as queue:
        pictures = [layout.upload(queue, each, traits_of(culens.Image(each))) for each in pair]

        def run() -> None:
            queue.arena.start_step()
            flow.on_cuda(queue, *(flow.pyramid_on_cuda(queue, each) for each in pictures))
            queue.stream.synchronize()

        return row | {"culens": wall_milliseconds(run, 21)}


def analysing(film: Path, engine: str) -> Row:
    """In frames a second."""
    with closing(VideoSource(film, engine)) as source:
        count, start = len(source), time.perf_counter()
        for _ in source.clip.frames(0):
            pass
        middle = time.perf_counter()
        film_analyses.job_for(CameraMotion(), source).result(waits=True)
        decoded, analysed = count / (middle - start), count / (time.perf_counter() - middle)
    return {"decoding alone": decoded, "analysing": analysed, "%": 100 * analysed / decoded}


def psnr(found: Sequence[Array], true: Sequence[Array]) -> float:
    return float(np.mean([cv2.PSNR(*pair) for pair in zip(found, true, strict=False)]))


def by_ffmpeg(frames: Sequence[Array], filters: str, folder: Path | None = None) -> Array:
    height, width, _ = frames[0].shape
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24"]
    command = ["ffmpeg", "-v", "error", *raw, "-s", f"{width}x{height}", "-i", "-", "-vf", filters]
    given = np.array(frames).tobytes()
    ran = subprocess.run(
        [*command, *raw, "-"], input=given, capture_output=True, cwd=folder, check=True
    )
    return np.frombuffer(ran.stdout, np.uint8).reshape(-1, height, width, 3)


def as_film(frames: Sequence[Array], folder: Path) -> Path:
    """Lossless, as numbered files."""
    pattern = Path(tempfile.mkdtemp(dir=folder), "%03d.png")
    for number, frame in enumerate(frames):
        culens.write(str(pattern) % number, frame)
    return pattern


def exported(film: Path, *steps: str, **options: object) -> list[Array]:
    target = Path(tempfile.mkdtemp(dir=film.parent.parent), "%03d.png")
    culens.export(film, target, *steps, **options)
    return [each.pixels for each in culens.frames(target)]


def denoising(name: str, true: list[Array], folder: Path) -> Iterator[Row]:
    """PSNR of the middle frame. FFmpeg gets the better of two strengths for each filter."""
    for levels in _NOISES:
        noise = np.random.default_rng(0).normal(0, levels, np.shape(true))
        noisy, at = (true + noise).round().clip(0, 255).astype(np.uint8), len(true) // 2
        frame = next(islice(culens.frames(as_film(noisy, folder)), at, None))
        row: Row = {"clip": name, "σ": levels}
        for step in "temporal_denoise", "denoise":
            row[step] = cv2.PSNR(culens.apply(frame, step).pixels, true[at])
        peers = {
            "nlmeans": [f"nlmeans=s={max(levels * k, 1)}" for k in (0.45, 0.6)],
            "dctdnoiz": [f"dctdnoiz=s={levels * k}" for k in (0.8, 1)],
            "fftdnoiz": [f"fftdnoiz=sigma={levels * k}:prev=1:next=1" for k in (1.2, 2)],
            "hqdn3d": [f"hqdn3d={levels * k}:{levels * k}:{levels * k}" for k in (1.5, 2.5)],
            "bm3d": [f"bm3d=sigma={levels * k}:group=8:bstep=4" for k in (11, 16)],
        }
        scores = {}
        for peer, settings in peers.items() if shutil.which("ffmpeg") else ():
            first = 0 if peer in ("fftdnoiz", "hqdn3d") else at
            given = noisy[first : at + 1 + (not first)]
            results = (
                by_ffmpeg(given, f"format=yuv444p,{each}" if peer != "dctdnoiz" else each)
                for each in settings
            )
            scores[peer] = max(cv2.PSNR(each[at - first], true[at]) for each in results)
        best = max(scores, key=scores.__getitem__, default="")
        yield row | {"FFmpeg's best": scores.get(best, ""), "which is": best}


def steadying(folder: Path) -> Iterator[Row]:
    """A camera shakes, and pans for a while. vidstab gets our crop and its best smoothing."""
    count, size, random = 100, (480, 270), np.random.default_rng(0)
    shake = cv2.GaussianBlur(random.normal(0, (5, 5, 0.6), (count, 3)), (1, 0), 0.01, sigmaY=1)
    pan = np.outer(np.cumsum(np.sin(np.linspace(0, np.pi, count)) ** 2 * 3) - 75, (1, 0, 0))
    given = filmed(cv2.resize(data.coffee(), (900, 600)), shake + pan, size)
    found = exported(as_film(given, folder), "stabilize", fps=25)
    zoom = np.hypot(*cv2.estimateAffinePartial2D(*_matches(given[0], found[0]))[0][:, 0])
    yield {"program": "none", "shake in pixels": float(shake_in(given)[0])}
    yield {"program": "culens", "zoom": float(zoom), "shake in pixels": float(shake_in(found)[0])}
    if shutil.which("ffmpeg"):
        by_ffmpeg(given, "format=yuv444p,vidstabdetect=shakiness=8:accuracy=15", folder)
        moving = "format=yuv444p,vidstabtransform=interpol=bicubic:optzoom=0"
        moving += f":zoom={100 * (1 - 1 / zoom)}"
        results = (by_ffmpeg(given, f"{moving}:smoothing={each}", folder) for each in (10, 20, 40))
        least = float(min(shake_in(each)[0] for each in results))
        yield {"program": "vidstab", "zoom": float(zoom), "shake in pixels": least}


def tracking(folder: Path) -> Iterator[Row]:
    """Subjects cross a shaking scene, turn by 120° and grow threefold, in noisy H.264."""
    count, (width, height), random = 60, (640, 360), np.random.default_rng(1)
    shares = np.linspace(0, 1, count)
    across, down = 90 + 440 * shares, 180 + 70 * np.sin(7 * shares)
    path = np.column_stack([across, down, 25 + 50 * shares, 120 * shares])
    x, y, radius, degrees = (path[count // 3] / (width, width, width, 1)).tolist()
    shape = {"centre": [x, y], "radii": [radius, 0.8 * radius], "degrees": degrees, "softness": 0}
    mask = {"parts": [{"kind": "radial"} | shape], "track": count // 3 / 25}
    scenes = {
        "a cat": (data.chelsea()[40:280, 110:350], data.stereo_motorcycle()[0]),
        "a cup": (data.coffee()[20:340, 130:450], data.immunohistochemistry()),
        "a retina": (data.retina()[400:1000, 100:700], data.astronaut()),
        "a rocket": (data.rocket()[130:400, 190:460], data.hubble_deep_field()),
    }
    for name, (subject, scene) in scenes.items():
        shaken = filmed(
            cv2.resize(scene, (800, 500)),
            random.normal(0, (3, 3, 0.4), (count, 3)),
            (width, height),
        )
        frames, truths = with_subject(shaken, subject, path)
        noisy = [
            (it + random.normal(0, 5, it.shape)).clip(0, 255).astype(np.uint8) for it in frames
        ]
        film = make_video(folder / f"{name}.mp4", noisy, options={"crf": "23"})
        step = culens.Step("invert", mask=mask)
        found = ((culens.apply(it, step).pixels != it.pixels).any(2) for it in culens.frames(film))
        overlaps = [*map(overlap_of, found, truths)]
        yield {"subject": name, "least overlap": min(overlaps), "mean": float(np.mean(overlaps))}


def _matches(first: Array, second: Array) -> tuple[Array, Array]:
    ends = flow.places(on_cpu(first, second))
    inner = np.s_[40:-40:8, 40:-40:8]
    return flow.places(0 * ends)[inner].reshape(-1, 2), ends[inner].reshape(-1, 2)


def interpolating(name: str, true: list[Array], folder: Path) -> Row:
    """Every second frame is left out and made again. In PSNR."""
    kept, wanted = true[::2], true[1:-3:2]
    found = exported(as_film(kept, folder), speed=0.5, interpolate=True)
    blended = [cv2.addWeighted(a, 0.5, b, 0.5, 0) for a, b in pairwise(kept)]
    row: Row = {
        "clip": name,
        "culens": psnr(found[1::2], wanted),
        "blending": psnr(blended, wanted),
    }
    if shutil.which("ffmpeg"):
        best = "format=yuv444p,minterpolate=fps=50:mc_mode=aobmc:me_mode=bidir:vsbmc=1:scd=none"
        row["minterpolate"] = psnr(by_ffmpeg(kept, best)[1::2], wanted)
    return row


def excerpt(path: Path) -> list[Array]:
    """Nine frames from the middle. They are reduced, which takes out the clip's own noise."""
    with closing(VideoSource(path)) as source:
        first = max(len(source) // 2 - 4, 0)
        frames = [
            each.pixels for each in source.in_order(range(first, min(first + 9, len(source))))
        ]
    scale = min(320 / max(frames[0].shape), 1)
    return [cv2.resize(each, None, None, scale, scale, cv2.INTER_AREA) for each in frames]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--clips", nargs="+", type=Path, default=[], help="8-bit, to denoise and interpolate"
    )
    parser.add_argument("--seconds", type=int, default=10, help="of the film that is played")
    options = parser.parse_args()
    engine = open_engine("auto")
    results = dict[str, object](engine=engine.description)
    print(engine.description)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=f"{home}/config", XDG_DATA_HOME=f"{home}/data")
        folder, film = Path(home), Path(home, "film.mp4")
        film_analyses.FOLDER = folder / "analyses"
        if {"analysing", "playing"} & {*options.parts}:
            application()
            size, rate = (SIZE, 60) if engine.name == "cuda" else ((640, 360), 30)
            make_film(options.photo, film, size, rate, options.seconds)
        stack = "temporal_denoise", "stabilize", TRACKED, FIVE_STEPS[0]
        clips = [(each.stem, excerpt(each), folder) for each in options.clips]
        parts = {
            "flow": lambda: [*flow_errors(), flow_time(engine)],
            "analysing": lambda: [analysing(film, engine.name)],
            "playing": lambda: [playing(film, engine.name, (1280, 720), *stack)],
            "denoising": lambda: [row for clip in clips for row in denoising(*clip)],
            "steadying": lambda: [*steadying(folder)],
            "tracking": lambda: [*tracking(folder)],
            "interpolating": lambda: [interpolating(*clip) for clip in clips],
        }
        for name in options.parts:
            results[name] = rows = parts[name]()
            print(f"\n{name}")
            print_table(rows)
            save(options.output, "motion", results)


if __name__ == "__main__":
    main()
