"""Rendering a stack over a film: into a video, an animation or numbered files."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from culens.edit.source import NO_SETTINGS, SourceSettings
from culens.edit.step import Stack, frames_around
from culens.engine.base import Engine
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.video import FrameEngine, write_planes
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.exporting import originals
from culens.exporting.stills import Rendered, encode, export_image, shrinking, squaring
from culens.exporting.timing import FASTEST_GIF, Cut, cut_of, interpolated
from culens.files import sequences, video_kinds
from culens.files.atomic import atomic_write, cannot_write, check_target
from culens.files.conversion import is_hdr
from culens.files.folders import sequence_named
from culens.files.formats import GIF, MinorLoss
from culens.files.metadata.record import FileMetadata
from culens.files.options import ExportOptions
from culens.files.reading import needing_extras
from culens.files.stamps import is_same_file, stamp_of
from culens.files.video.record import RESIZED, fitted, left_out
from culens.filters.framework.strips import stop_if_cancelled
from culens.model.errors import FileError, UsageError
from culens.model.image import Image, Metadata
from culens.render.renderer import render_image
from culens.render.sources import (
    SEQUENCE_RATE,
    Excerpt,
    FileSource,
    SequenceSource,
    Source,
    Still,
    VideoSource,
    ahead,
)
from culens.render.step_inputs import check_inputs

Progress = Callable[[int, int], object]  # frames done, and all


class NothingToDoError(Exception):
    """A run that resumes has found every one of its numbered files."""


def film_source(
    paths: Sequence[Path], engine: str, fps: float | None, raw: SourceSettings = NO_SETTINGS
) -> Source:
    if len(paths) == 1 and video_kinds.is_video(paths[0]):
        return VideoSource(paths[0], engine, stays_open=True)
    if len(paths) == 1 and len(source := FileSource(paths[0], stays_open=True)) > 1:
        return source
    return SequenceSource(paths, fps or SEQUENCE_RATE, raw)


def export_film(
    engine: Engine,
    source: Source,
    stack: Stack,
    path: Path,
    options: ExportOptions,
    progress: Progress,
) -> tuple[str, ...]:
    """Returns a sentence on each thing that was lost. A name with %04d or #### makes a sequence."""
    lone = [getattr(source, "path", Path())]
    inputs = source.frame_paths if isinstance(source, SequenceSource) else lone
    is_video = video_kinds.is_named_video(path)
    is_sequence = not is_video and sequences.is_pattern(path, inputs[0])
    is_gif = not (is_video or is_sequence) and options.format_for(path) is GIF
    if not is_sequence:
        _check_options(path, options, is_video)
    cut = cut_of(source, options, is_gif)
    due: Sequence[int] = range(count := len(cut.indices))
    if isinstance(source, SequenceSource):
        source.frame(0)  # it settles the display range, whichever part is exported
    if is_sequence:
        files = NumberedFiles(path, inputs, cut.indices, options)
        if not (due := [at for at in due if sequences.name_in(path, at + 1) in files.due]):
            raise NothingToDoError
    else:
        check_film_targets([path], inputs, options.overwrite)
    # A matte that ends too early is refused before any frame is written.
    last, times = cut.indices[-1], source.times()
    check_inputs(stack, Metadata(frame=last, time=times[last] if times else 0))
    if times and any(step._is_keyed for step in stack):  # and so is a lost track
        from culens.render.tracking import check_tracks

        check_tracks(stack, source.frame(0), engine, (times[cut.indices[0]], times[last]))

    own = FrameEngine(engine) if is_video and isinstance(engine, CudaEngine) else engine

    def steps_for(frame: Image) -> Stack:
        steps = stack if is_video else stack + squaring(frame, stack, options.format_for(path))
        return steps + shrinking(frame, steps, options, frame.pixels.dtype)

    def edited(indices: Sequence[int]) -> Iterator[tuple[Source, Stack]]:
        for frame in Excerpt(source, indices, frames_around(stack)).frames():
            stop_if_cancelled()
            yield Still(frame), steps_for(frame)

    def finished(given: Source, steps: Stack) -> Image:
        stop_if_cancelled()
        frame = given.frame(0)
        if options.is_finished and not is_sequence:  # a numbered file is finished as any still
            from culens.exporting.finishing import finishing_steps

            steps += finishing_steps(result_traits(steps, traits_of(frame)).size, options)
        if is_video:  # a picture that is too large for the encoder is not worth rendering
            size = result_traits(steps, traits_of(frame)).size
            stays_hdr = is_hdr(frame) and options.allows_hdr
            video_kinds.codec_for(path, options.codec, stays_hdr, size)
        return render_image(own, given, steps)

    def rendered() -> Iterator[Image]:
        if cut.shares:
            jobs = interpolated(
                cut, due, lambda needed: (render_image(own, *each) for each in edited(needed))
            )
        else:
            jobs = edited([cut.indices[at] for at in due])
        yield from starmap(finished, jobs)

    def counted(frames: Iterator[Image]) -> Iterator[Image]:
        for done, frame in enumerate(frames, count - len(due) + 1):
            yield frame
            progress(done, count)

    losses = list(_notes(source, cut, options, is_video))
    with closing(ahead(rendered())) as results:
        frames = counted(results)
        if is_video:
            has_card = isinstance(engine, CudaEngine) and engine.device.may_have_nvenc
            losses += _write_video(path, frames, source, stack, cut, options, has_card)
        elif is_sequence:
            plain = replace(options, long_edge=None)
            for frame, (target, index) in zip(frames, files.due.items(), strict=True):
                still = replace(frame._metadata, frame=index, frame_count=1, frame_seconds=None)
                losses += export_image(engine, replace(frame, _metadata=still), (), target, plain)
                losses = [*dict.fromkeys(losses)]
        else:
            losses += _write_animation(path, frames, cut, options)
    if isinstance(source, VideoSource) and source.is_resized:
        losses.append(RESIZED)
    if is_sequence:
        files.remove_stale()
    else:
        originals.note_film(path, inputs[0])
    return tuple(dict.fromkeys(losses))


def _check_options(path: Path, options: ExportOptions, is_video: bool) -> None:
    names = ["caption", "border", "pad_to", "hdr"]
    for name in names + (["profile", "copyright", "creator"] if is_video else []):
        if getattr(options, name):
            option = name.replace("_", "-")
            raise UsageError(f"--{option} is for still pictures, not for the film {path.name}")


def _notes(source: Source, cut: Cut, options: ExportOptions, is_video: bool) -> Iterator[str]:
    if cut.is_slowed_for_gif:
        yield MinorLoss(f"GIF shows at most {FASTEST_GIF} frames a second, so some are left out.")
    if isinstance(source, VideoSource):
        if source.clip.index.is_cut:
            yield f"The video is cut off, and only its first {len(source)} frames are whole."
        if not is_video:
            metadata = source.clip.metadata_of(None)
            names = *metadata.tracks, *metadata.uncarried
            yield from left_out(names, ", since the export is not a video")
    elif isinstance(source, SequenceSource):
        paths = source.frame_paths[cut.indices[0] : cut.indices[-1] + 1]
        if missing := len(paths) - len({*paths}):
            yield MinorLoss(f"The numbers skip {missing}, and the frame before each gap is held.")


def _write_video(
    path: Path,
    frames: Iterator[Image],
    source: Source,
    stack: Stack,
    cut: Cut,
    options: ExportOptions,
    has_card: bool,
) -> tuple[str, ...]:
    with needing_extras():
        from culens.files.video.remuxing import Span
        from culens.files.video.writing import FrameRate, TimedFrame, write_clip
    rate, span = cut.rate or len(cut.indices) / cut.times[-1], None
    pace = FrameRate.of(rate, is_constant=bool(cut.rate))
    if isinstance(source, VideoSource):
        index = source.clip.index
        pace = pace if cut.rate else pace._replace(base=index.base)
        start = float(index.stamps[0] * index.base) + cut.start
        # Sound that outlasts the last frame stays, unless an end was asked for.
        is_to_end = cut.indices[-1] == len(source) - 1 or options.end is None
        speed = options.speed or 1
        end = math.inf if is_to_end else start + cut.times[-1] * speed
        is_changed = any(step.enabled for step in stack) or cut.start > 0 or not is_to_end
        span = Span(source.path, start, end, cut.start, is_changed, speed)
    shown = (TimedFrame(frame, *cut.times[at : at + 2]) for at, frame in enumerate(frames))
    return write_clip(path, shown, pace, options, span, has_card, write_planes=write_planes)


def _write_animation(
    path: Path, frames: Iterator[Image], cut: Cut, options: ExportOptions
) -> tuple[str, ...]:
    def timed() -> Iterator[Rendered]:
        size = None
        for at, given in enumerate(frames):
            frame = fitted(given, size := size or traits_of(given).size)
            seconds, count = cut.times[at + 1] - cut.times[at], len(cut.indices)
            metadata = replace(FileMetadata.of(frame._metadata), frame=at, frame_count=count)
            metadata = replace(metadata, frame_seconds=seconds, stored_seconds=None)
            yield Rendered(replace(frame, _metadata=metadata), frame.pixels.dtype)

    if (kind := options.format_for(path)).frames != "timed":
        raise UsageError(
            f"{kind.name} holds no film; name the frames as in {path.stem}.%04d{path.suffix}, "
            "or pick one with --frame"
        )
    with atomic_write(path, overwrite=options.overwrite) as file:
        return encode(file, path, next(results := timed()), options, results)


def check_film_targets(targets: list[Path], sources: Sequence[Path], overwrite: bool) -> None:
    for target in targets:
        check_target(target, overwrite=overwrite)
    taken = {each.resolve() for each in sources}
    for target in targets:
        if target.resolve() in taken or is_same_file(target, sources[0]):
            raise FileError(f"{target} is not replaced, because the film is read from it")


class NumberedFiles:
    """Checks all of a pattern's files before any is written. Raises FileError."""

    def __init__(
        self, pattern: Path, sources: Sequence[Path], indices: Sequence[int], options: ExportOptions
    ) -> None:
        """`sources` is one file, or one for each frame. `indices` are the frames to write."""
        try:
            pattern.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(pattern.parent, error) from error
        wanted = {sequences.name_in(pattern, n): index for n, index in enumerate(indices, 1)}
        self.due = {
            target: index
            for target, index in wanted.items()
            if not options.skip_existing
            or not originals.is_exported(target, sources[min(index, len(sources) - 1)], index)
        }
        check_film_targets([*self.due], sources, options.overwrite)
        folders = originals.folders_of(sources)
        for target in self.due:
            originals.check_not_among_inputs(target, folders)
        # Whatever else matches the pattern would be played as a part of the new film.
        self._stale = {each: stamp_of(each) for each in _existing(pattern) if each not in wanted}
        for file in self._stale:
            if not originals.is_export(file):
                raise FileError(
                    f"{file} is no earlier export, and would count as a frame of {pattern.name}; "
                    "choose another name or folder"
                )
            if not options.overwrite:
                raise FileError(
                    f"{file} is left from an earlier export, and would count as a frame of "
                    f"{pattern.name}; to remove it, pass --overwrite (Python: overwrite=True)"
                )
        check_film_targets([*self._stale], sources, overwrite=True)

    def remove_stale(self) -> None:
        """Once the new frames are written."""
        for file in (each for each, stamp in self._stale.items() if stamp_of(each) == stamp):
            try:
                file.unlink(missing_ok=True)
            except OSError as error:
                raise FileError(f"cannot remove {file}: {error.strerror}") from error


def _existing(pattern: Path) -> list[Path]:
    """Only those with the pattern's own padding."""
    with suppress(FileError):
        return [each for each in sequence_named(pattern) if sequences.is_name_in(pattern, each)]
    return []
