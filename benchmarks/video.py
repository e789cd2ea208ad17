"""Video: playing under a drag, decoding and filtering beside bare NVDEC, exporting, and memory."""

import contextlib
import gc
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from av.codec.hwaccel import HWAccel
from PySide6.QtCore import Qt, QTimer

from benchmarks.bare_qt import BareWindow
from benchmarks.cases import FIVE_STEPS
from benchmarks.common import SIZE, Row, noisy_photograph, parser_for, print_table, save
from benchmarks.dragging import bare_drag, run_until, slider_drag
from culens.engine import heap
from culens.engine.base import Engine
from culens.engine.choice import open_engine
from culens.engine.cuda.driver import open_device
from culens.engine.sinks import Screen
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks
from culens.render.sources import Still, VideoSource
from culens.ui.application import application
from tests.support.canvas import steps
from tests.support.window import User

PARTS = "playing", "filtering", "export", "memory"
_WINDOWS = (1280, 720), (1920, 1080)
_MOUSE_MILLISECONDS = 8
_BITS_A_PIXEL = 0.1  # 50 Mbit/s at 3840×2160 and 60 frames a second


def make_film(photo: Path, path: Path, size: tuple[int, int], rate: int, seconds: int) -> Path:
    """One second of a pan in H.264 with B-frames, repeated."""
    if not (second := path.with_name("{}x{}.mp4".format(*size))).exists():
        pixels = noisy_photograph(photo, size)
        with av.open(str(second), "w") as output:
            settings = {"preset": "superfast", "b": str(int(np.prod(size) * rate * _BITS_A_PIXEL))}
            context = (stream := output.add_stream("libx264", rate, settings)).codec_context
            (context.width, context.height), context.thread_type = size, "AUTO"
            for number in range(rate):
                planes = cv2.cvtColor(np.roll(pixels, 6 * number, 1), cv2.COLOR_RGB2YUV_I420)
                output.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
            output.mux(stream.encode(None))
    with av.open(str(path), "w") as output, av.open(str(second)) as source:
        stream = output.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux() if p.size]
        ticks = source.streams.video[0].time_base.denominator
        for start in range(0, seconds * ticks, ticks):
            for data, pts, dts, is_keyframe in packets:
                packet = av.Packet(data)
                packet.pts, packet.dts, packet.duration = pts + start, dts + start, ticks // rate
                packet.time_base, packet.is_keyframe = Fraction(1, ticks), is_keyframe
                packet.stream = stream
                output.mux(packet)
    return path


@contextlib.contextmanager
def window_on(film: Path, engine: str, size: tuple[int, int], *stack: str) -> Iterator[User]:
    user = User(film, engine=engine, size=size, stack=stack)
    try:
        user.window.docks.scopes.hide()
        user.session.playback.set_loop(False)
        gc.freeze()  # as the command does
        yield user
    finally:
        gc.unfreeze()
        user.leave()


def playing(film: Path, engine: str, size: tuple[int, int], *stack: str) -> Row:
    """A frame counts as shown only if the window was swapped with it."""
    with bare_drag(BareWindow(size)) as drag:
        bare = float(np.median(drag.timed_moves(30), axis=0)[2])
    is_dragged, shown, lateness, swaps = engine == "cuda", set(), [], []
    stack = stack or (FIVE_STEPS if is_dragged else FIVE_STEPS[:1])
    with window_on(film, engine, size, *stack) as user:
        playback, mouse = user.session.playback, QTimer(timerType=Qt.TimerType.PreciseTimer)

        def on_swapped() -> None:
            swaps.append(playback.is_playing)
            if playback.is_playing and (own := user.canvas.pipeline.image._metadata).frame:
                if own.frame not in shown:
                    lateness.append(playback.clock.at(time.monotonic()) - own.time)
                shown.add(own.frame)

        user.canvas.frameSwapped.connect(on_swapped)
        with (
            slider_drag(user, stack.index(FIVE_STEPS[0]))
            if is_dragged
            else contextlib.nullcontext() as drag
        ):
            if drag:
                mouse.timeout.connect(drag.move)
                mouse.start(_MOUSE_MILLISECONDS)
            start = time.perf_counter()
            playback.play(1)
            run_until(lambda: not playback.is_playing)
            seconds = time.perf_counter() - start
            mouse.stop()
        count, metadata = len(playback.times) - 2, user.document.image._metadata
        return {
            "film": "{1}×{0}".format(*user.document.image.pixels.shape),
            "window": "{}×{}".format(*size),
            "route": f"{metadata.decoder}, {user.canvas.report.route}",
            "seconds": seconds,
            "frames": count,
            "swaps": sum(swaps),
            "dropped": playback.dropped,
            "not shown %": 100 * (1 - len(shown) / count),
            "late by ms, median": float(np.median(lateness)) * 1000,
            "most": max(lateness) * 1000,
            "a frame of bare Qt, ms": bare,
        }


def filtering(film: Path, engine: Engine) -> Row:
    """Frames a second into a screen's buffer. The two take turns, and each one's best counts."""
    device, stack, bare, own = open_device(), steps(*FIVE_STEPS), [], []
    settings = {"primary_ctx": "0", "current_ctx": "1"}
    with device.current():
        screen = Screen(device.allocate(SIZE[0] * SIZE[1] * 4), SIZE, on_device=True)
    renderer, free = Renderer(engine), []
    for _ in range(2):
        nvdec = HWAccel("cuda", allow_software_fallback=False, is_hw_owned=True, options=settings)
        with device.current(), av.open(str(film), hwaccel=nvdec) as container:
            ends = [time.perf_counter() for _ in container.decode(video=0)]
        bare.append((len(ends) - 1) / (ends[-1] - ends[0]))
        with contextlib.closing(VideoSource(film, "cuda")) as source:
            ends = []
            for number, frame in enumerate(source.in_order(range(len(source)))):
                renderer.render(Result(Request((Pane(Still(frame), stack),))), Sinks({0: screen}))
                ends.append(time.perf_counter())
                if number in (len(source) // 10, len(source) - 10):
                    with device.current():
                        free.append(device.free_and_total_bytes()[0] / 1e6)
        own.append((len(ends) - 1) / (ends[-1] - ends[0]))
    renderer.close()
    return {
        "bare NVDEC": max(bare),
        "with five steps": max(own),
        "%": 100 * max(own) / max(bare),
        "card MB taken after the first tenth": free[-2] - free[-1],
    }


def timed(*command: object) -> tuple[float, float]:
    """Seconds, and the peak of memory in MB."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen([*map(str, command)]) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - start, peak / 1e6


def exported(film: Path, engine: str) -> tuple[float, float]:
    command = sys.executable, "-m", "culens", "apply", "--engine", engine, "--overwrite"
    return timed(*command, film, "-o", film.with_name("out.mp4"), "-f", "invert")


def bare_encoding(film: Path, count: int) -> float:
    """Seconds for x264 alone. The film repeats its first second, which is decoded beforehand."""
    with av.open(str(film)) as source:
        (own := source.streams.video[0]).thread_type = "AUTO"
        frames = [*islice(source.decode(own), rate := round(float(own.average_rate)))]
    start = time.perf_counter()
    with av.open(str(film.with_name("bare.mp4")), "w") as output:
        stream = output.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        context = stream.codec_context
        context.width, context.height = frames[0].width, frames[0].height
        context.thread_type = "AUTO"
        for number, frame in zip(range(count), cycle(frames)):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, rate), 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return time.perf_counter() - start


def export(film: Path, engine: str) -> Iterator[Row]:
    """The programs run as whole processes, and invert. All use x264's `veryfast` at CRF 18."""
    with contextlib.closing(VideoSource(film)) as source:
        count = len(source)
    yield {"program": "x264 alone", "frames a second": count / bare_encoding(film, count)}
    yield {"program": "culens", "frames a second": count / exported(film, engine)[0]}
    if not shutil.which("ffmpeg"):
        print("ffmpeg is skipped, because it is not installed")
        return
    encoder = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "18"]
    inverting = ["-vf", "format=rgb24,negate,format=yuv420p"]
    target = film.with_name("peer.mp4")
    seconds, _ = timed("ffmpeg", "-v", "error", "-y", "-i", film, *inverting, *encoder, target)
    yield {"program": "ffmpeg", "frames a second": count / seconds}


def memory(film: Path, engine: str) -> Row:
    """In MB. The window plays at four times the speed."""
    with window_on(film, engine, (1280, 720), FIVE_STEPS[0]) as user:
        user.canvas.drawn.connect(user.frames.clear)
        (playback := user.session.playback).play(4)
        run_until(lambda: not playback.is_playing, patience=600)
        played = psutil.Process().memory_info().rss / 1e6
    return {"film": film.stem, "played": played, "peak of an export": exported(film, engine)[1]}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=int, default=10, help="of the film")
    options = parser.parse_args()
    heap.keep_little()  # as the command does
    engine = open_engine("auto")
    has_card, results = engine.name == "cuda", dict[str, object](engine=engine.description)
    print(engine.description)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_CONFIG_HOME=f"{home}/config", XDG_DATA_HOME=f"{home}/data")
        application()
        size, rate = (SIZE, 60) if has_card else ((1280, 720), 30)
        Path(home, "alone").mkdir()
        film = make_film(options.photo, Path(home, "film.mp4"), size, rate, options.seconds)
        film = film.rename(Path(home, "alone", film.name))
        long_films = (
            make_film(options.photo, Path(home, f"{minutes} min.mp4"), (640, 360), 30, 60 * minutes)
            for minutes in (1, 10)
        )
        parts = {
            "playing": (playing(film, engine.name, each) for each in _WINDOWS),
            "filtering": (filtering(film, engine) for _ in range(has_card)),
            "export": export(film, engine.name),
            "memory": (memory(each, engine.name) for each in long_films),
        }
        for name in options.parts:
            results[name] = rows = list(parts[name])
            print(f"\n{name}")
            print_table(rows)
            save(options.output, "video", results)


if __name__ == "__main__":
    main()
