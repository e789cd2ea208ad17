"""Rendering a stack into a picture's file, and saying what was lost on the way."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from culens.edit.source import SourceSettings
from culens.edit.step import Stack, Step, has_tone_map, idle_steps, range_shown
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.plan import picks_of, plan, result_coordinates, result_traits
from culens.engine.sinks import HostArray
from culens.exporting import originals
from culens.files.atomic import cannot_write, check_target
from culens.files.codecs.raster import Gain, Raster
from culens.files.conversion import convert, plan_conversion, with_no_data
from culens.files.formats import EXR, JPEG, TIFF, Format, MinorLoss
from culens.files.losses import assess, range_losses
from culens.files.metadata.record import RAW, FileMetadata
from culens.files.options import ExportOptions
from culens.files.reading import is_as_read, is_undeveloped
from culens.files.sidecars import sidecar_packet, with_sidecar
from culens.files.stamps import is_same_file, stamp_of
from culens.files.video.record import VideoMetadata
from culens.filters.algorithms.shrinking import FromLight, ToLight
from culens.filters.framework.strips import stop_if_cancelled
from culens.filters.geometry.resize import Resize
from culens.library.pairs import sidecars_to_export
from culens.model.errors import CulensError
from culens.model.image import Image, Metadata, believable_aspect
from culens.model.samples import FLOAT32, UINT8, DType, full_range
from culens.render.developing import developed
from culens.render.renderer import Pane, Renderer, Request, Result, Sinks, render_image
from culens.render.sources import FileSource, Still

_PAGE_SECONDS = 0.1
_LEAST_STOPS = 0.05
_NOT_HDR = MinorLoss("Nothing in the picture is brighter than white, so its gain map adds nothing.")


def export_image(
    engine: Engine,
    image: Image,
    stack: Stack,
    path: Path,
    options: ExportOptions,
    journal: originals.Journal | None = None,
) -> tuple[str, ...]:
    """Writes the result, with the other frames of the image's file if the format holds them.

    Returns a sentence on each thing that was lost. Safe to call from any thread.
    """
    file_format, metadata = options.format_for(path), image._metadata
    check_target(path, overwrite=options.overwrite)
    count = frames_written(metadata, file_format, options)
    if originals.is_original(image, path):
        originals.check_replaceable(image, path, (), count)  # early; `store` knows the losses
    origin = metadata.origin if count > 1 else None
    own = FileMetadata.of(metadata)
    source = FileSource(origin.path, image, True, own.raw, own.layer) if origin else Still(image)

    def mask_of(steps: Stack, time: int, index: int) -> Image:
        result = Result(Request((Pane(source, steps).mask_of(index),), time))
        Renderer(engine, caches=False).render(result, Sinks({0: HostArray(UINT8)}))
        return cast("Image", result.outputs[0].image)

    def rendered(index: int) -> Rendered:
        stop_if_cancelled()
        source_type = (frame := source.frame(index)).pixels.dtype
        steps = stack + squaring(frame, stack, file_format)
        is_changed = options.is_finished or options.hdr
        if (
            is_undeveloped(frame)
            or is_changed
            or options.long_edge
            or any(step.enabled for step in steps)
        ):
            conversion = plan_conversion(frame, source_type, file_format, options)
            steps += shrinking(frame, steps, options, conversion.dtype)
            # If the export converts the values, render floats, so that they are rounded only once.
            depth = None if conversion.keeps_values and not is_changed else FLOAT32
            if any(step.enabled for step in steps):
                frame = render_image(engine, source, steps, depth, index)
            elif is_undeveloped(frame):  # a finished one has nothing to clip, so the engine rounds
                depth = conversion.dtype if conversion.only_rounds and not is_changed else None
                frame = developed(frame, engine, dtype=depth)
        result = Rendered(frame, source_type, is_as_read(frame))
        result = with_hdr(result, stack, file_format, options, partial(mask_of, steps, index))
        return _finished(engine, result, file_format, options) if options.is_finished else result

    def write(file: BinaryIO) -> tuple[str, ...]:
        with closing(source):  # before it may be replaced
            results = map(rendered, range(count))
            losses = encode(file, path, next(results), options, results if count > 1 else None)
        return (*losses, *_rounding(image, stack), *idle_steps(stack, metadata))

    with closing(source):
        return originals.store(path, write, image, stack, count, options.overwrite, journal)


def with_hdr(
    frame: "Rendered",
    stack: Stack | None,
    file_format: Format,
    options: ExportOptions,
    mask_of: Callable[[int], Image] | None = None,
) -> "Rendered":
    """With a gain map, or as PQ, where the export has one. `stack` is None if it is unknown."""
    image, own = frame.image, FileMetadata.of(frame.image._metadata)
    if not (options.hdr or (own.has_gain_map and options.keeps_gain_map(file_format))):
        return frame
    from culens.exporting import hdr

    if gain := hdr.carried(image, stack, mask_of) if own.has_gain_map else None:
        image = replace(image, _metadata=own.without_gain_map())
    is_finished = own.file_format == RAW and isinstance(own.raw, SourceSettings) and not own.raw.raw
    is_rolled_off = options.hdr and not gain and (is_finished or has_tone_map(stack or ()))
    unrolled = hdr.unrolled(image) if is_rolled_off else None
    if file_format is not JPEG:
        return Rendered(hdr.as_pq(image, gain or unrolled), FLOAT32)
    if options.hdr and not gain:
        conversion = plan_conversion(image, frame.source_type, file_format, options)
        gain = hdr.made(image, conversion, unrolled)
        frame = frame._replace(losses=(_NOT_HDR,) if gain.stops.max() < _LEAST_STOPS else ())
    return frame._replace(image=image, gain=gain)


def _finished(
    engine: Engine, frame: "Rendered", file_format: Format, options: ExportOptions
) -> "Rendered":
    from culens.exporting import finishing  # an ordinary export needs none of its libraries

    image = frame.image
    conversion = plan_conversion(image, frame.source_type, file_format, options)
    if conversion.shown:
        losses = (*frame.losses, *range_losses(image, conversion))
        image = finishing.as_shown(image, conversion)
        frame = frame._replace(source_type=conversion.dtype, losses=losses, is_as_shown=True)
    image, covered = finishing.finished(engine, image, options, bool(frame.gain))
    if frame.gain and covered is not None:
        from culens.exporting import hdr

        size = image.pixels.shape[1], image.pixels.shape[0]
        frame = frame._replace(gain=hdr.finished(frame.gain, covered, size))
    return frame._replace(image=image, is_as_read=False)


def squaring(frame: Image, stack: Stack, file_format: Format) -> Stack:
    """The step that gives a video's frame square pixels, since viewers ignore a still's aspect."""
    metadata = frame._metadata
    if metadata.pixel_aspect == 1 or not isinstance(metadata, VideoMetadata) or file_format is EXR:
        return ()
    traits = native.traits_of(frame)
    across, down = result_coordinates(stack, traits).pixel_sides(metadata.pixel_aspect, 1)
    (width, height), aspect = result_traits(stack, traits).size, believable_aspect(across / down)
    size = round(width * max(aspect, 1)), round(height / min(aspect, 1))
    return () if aspect == 1 else (Step(Resize(width=size[0], height=size[1])),)


def shrinking(image: Image, stack: Stack, options: ExportOptions, written: DType) -> Stack:
    if not (long_edge := options.long_edge):
        return ()
    size = result_traits(stack, native.traits_of(image)).size
    if options.is_framed:
        from culens.exporting.finishing import inner_long_edge

        long_edge = inner_long_edge(size, long_edge, options)
    if max(size) <= long_edge:
        return ()
    # Lanczos would draw dark rings round bright edges in linear light.
    resize = Step(Resize(long_edge=long_edge, method="bicubic"))
    if range_shown(image, stack):  # measurements have no transfer curve, and HDR is light
        return (resize,)
    clips = written.kind != "f" and not (options.display_range or options.hdr)
    return Step(ToLight(clips=clips)), resize, Step(FromLight())


def _rounding(image: Image, stack: Stack) -> Iterator[str]:
    dtype = image.pixels.dtype
    is_wide = dtype.kind in "iu" and dtype.itemsize > 2 and not image.value_range
    is_wide = is_wide and max(-int(image.pixels.min()), int(image.pixels.max())) >= 2**24
    if is_wide and picks_of(plan(stack, native.traits_of(image))) is None:
        yield (
            f"Filters keep 24 bits of these {8 * dtype.itemsize}-bit integers. Only crops, flips, "
            "right angles and resizing to the nearest pixel keep them all."
        )


class Rendered(NamedTuple):
    image: Image
    source_type: DType  # of the pixels before filtering; `image` may hold them as unrounded floats
    is_as_read: bool = False  # known to have the pixels of its file
    is_as_shown: bool = False  # the display range has been applied
    losses: tuple[str, ...] = ()  # so far
    gain: Gain | None = None


class _UnlikeFramesError(CulensError):
    pass


def frames_written(metadata: Metadata, file_format: Format, options: ExportOptions) -> int:
    """How many frames an export writes. All of them only if the image's file is unchanged."""
    takes_all = file_format.frames and options.frame is None and not metadata.is_video
    is_there = metadata.origin and stamp_of(metadata.origin.path) == metadata.origin.stamp
    return metadata.frame_count if takes_all and is_there else 1


def encode(
    file: BinaryIO,
    path: Path,
    first: Rendered,
    options: ExportOptions,
    later: Iterable[Rendered] | None = None,
) -> tuple[str, ...]:
    """Fills the empty file that will become `path`. Returns a sentence on each thing that it lacks.

    `later` gives all further frames of the image's file.
    """
    file_format = options.format_for(path)
    options = replace(options, display_range=None) if first.is_as_shown else options
    count = 1 if later is None else first.image._metadata.frame_count
    origin = first.image._metadata.origin
    # A file that is replaced still has its sidecars beside it.
    has_sidecars = origin and not options.strip and not is_same_file(origin.path, path)
    sidecars = sidecars_to_export(origin.path) if origin and has_sidecars else []
    packet, losses = sidecar_packet(sidecars, options.stars if has_sidecars else None)

    def raster_of(frame: Rendered) -> Raster:
        image = with_sidecar(frame.image, packet) if packet and frame is first else frame.image
        if not file_format.holds_size(*image.pixels.shape[1::-1]):
            raise cannot_write(path, f"{file_format.name} holds at most {file_format.size_limit}")
        conversion = plan_conversion(image, frame.source_type, file_format, options)
        samples, clipped = convert(image, conversion)
        samples, no_data = with_no_data(samples, image, file_format)
        opaque = full_range(image.pixels.dtype)[1] * (1 - 1e-5)
        see_through = conversion.flatten and bool(image.pixels[..., -1].min() < opaque)
        metadata, lost = assess(
            image,
            conversion,
            count,
            clipped=clipped,
            see_through=see_through,
            is_first=frame is first,
            is_as_read=frame.is_as_read,
        )
        losses.extend([*frame.losses, *lost])
        seconds = metadata.stored_seconds if metadata.file_format == file_format.name else None
        return Raster(
            np.ascontiguousarray(samples[..., 0] if samples.shape[2] == 1 else samples),
            replace(metadata, no_data=no_data),
            quality=int(options.quality or metadata.quality or file_format.default_quality or 100),
            linear=conversion.linear,
            codes=conversion.codes,
            count=count,
            alpha=image.alpha,
            gain=frame.gain,
            is_half=options.depth == 16,
            seconds=metadata.frame_seconds or _PAGE_SECONDS if seconds is None else seconds,
        )

    try:
        raster, others = raster_of(first), map(raster_of, later or ())
        encoder = import_module(f"culens.files.codecs.{file_format.encoder}")
        frames = others if file_format in (TIFF, EXR) else _alike(raster, others)
        losses += encoder.encode(file, raster, frames) or ()
    except _UnlikeFramesError:
        file.truncate(file.seek(0))
        name = file_format.name
        reason = f"The pages differ in size or kind, which TIFF holds and {name} cannot."
        return (*encode(file, path, first, options), reason)
    except MemoryError as error:
        raise cannot_write(path, "there is not enough memory") from error
    except (CulensError, CancelledError):  # from reading or filtering a later frame
        raise
    except Exception as error:  # each library has its own errors
        raise cannot_write(path, error) from error
    return tuple(dict.fromkeys(losses))


def _alike(first: Raster, later: Iterator[Raster]) -> Iterator[Raster]:
    def kind(raster: Raster) -> tuple[object, ...]:
        return raster.pixels.shape, raster.pixels.dtype, raster.metadata.profile

    for raster in later:
        if kind(raster) != kind(first):
            raise _UnlikeFramesError
        yield raster
