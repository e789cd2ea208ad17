"""Rendering a stack into a file."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from culens.edit.step import Stack, Step, range_shown
from culens.engine import native
from culens.engine.base import Engine
from culens.engine.plan import picks_of, plan, result_traits
from culens.exporting import originals
from culens.exporting.encoding import Rendered, encode, frames_written
from culens.files.atomic import check_target
from culens.files.conversion import plan_conversion
from culens.files.options import ExportOptions
from culens.files.reading import is_as_read
from culens.filters.algorithms.shrinking import FromLight, ToLight
from culens.filters.framework.strips import stop_if_cancelled
from culens.filters.geometry.resize import Resize
from culens.model.image import Image
from culens.model.samples import FLOAT32, DType
from culens.render.films import squaring
from culens.render.renderer import render_image
from culens.render.sources import FileSource, Still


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
    source = FileSource(origin.path, image, stays_open=True) if origin else Still(image)

    def rendered(index: int) -> Rendered:
        stop_if_cancelled()
        source_type = (frame := source.frame(index)).pixels.dtype
        steps = stack + squaring(frame, stack, file_format)
        if options.long_edge or any(step.enabled for step in steps):
            conversion = plan_conversion(frame, source_type, file_format, options)
            steps += shrinking(frame, steps, options, conversion.dtype)
            # If the export converts the values, render floats, so that they are rounded only once.
            depth = None if conversion.keeps_values else FLOAT32
            if any(step.enabled for step in steps):
                frame = render_image(engine, source, steps, depth, index)
        return Rendered(frame, source_type, is_as_read(frame))

    with closing(source):
        results = map(rendered, range(count))
        content, losses = encode(path, next(results), options, results if count > 1 else None)
    losses += tuple(_rounding(image, stack))
    originals.store(
        path,
        content,
        losses,
        image=image,
        applied=stack,
        frames=count,
        overwrite=options.overwrite,
        journal=journal,
    )
    return losses


def shrinking(image: Image, stack: Stack, options: ExportOptions, written: DType) -> Stack:
    long_edge = options.long_edge
    if not long_edge or max(result_traits(stack, native.traits_of(image)).size) <= long_edge:
        return ()
    # Lanczos would draw dark rings round bright edges in linear light.
    resize = Step(Resize(long_edge=long_edge, method="bicubic"))
    if range_shown(image, stack):  # measurements have no transfer curve, and HDR is light
        return (resize,)
    clips = written.kind != "f" and not options.display_range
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
