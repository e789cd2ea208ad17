"""A preset's `"source": {"raw": "linear"}`, held as the first step of its stack.

As a step it is undone, pinned, copied and merged like the others. It is never enabled, so no
engine sees it.
"""

from typing import Any, Literal

from culens.edit.step import Stack, Step
from culens.files.decoders.decoded import RAW
from culens.files.metadata.record import FileMetadata
from culens.files.reading import read
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical
from culens.library.merging import entries_of
from culens.model.errors import UsageError
from culens.model.image import Image


class LinearRaw(Filter):
    """Reads a camera's raw file as the light that fell on its sensor, with nothing clipped."""


LINEAR_RAW = Step(LinearRaw(), enabled=False)
RECORD = {"source": {"raw": "linear"}}


def raw_of(stack: Stack) -> Literal["linear"] | None:
    return "linear" if any(isinstance(step.filter, LinearRaw) for step in stack) else None


def only_filters(stack: Stack) -> Stack:
    return tuple(step for step in stack if not isinstance(step.filter, LinearRaw))


def in_order(stack: Stack) -> Stack:
    return (LINEAR_RAW, *only_filters(stack)) if raw_of(stack) else stack


def source_records(source: Any) -> list[Any]:
    """Of a preset's `source`. Anything but an object is someone's note, as other keys are."""
    if (raw := entries_of(source).get("raw")) is None:
        return []
    if canonical(str(raw)) != "linear":
        raise UsageError(f'"raw" in "source" must be "linear", not {raw!r:.80}')
    return [RECORD]


def is_read_for(image: Image, stack: Stack) -> bool:
    metadata = FileMetadata.of(image._metadata)
    return metadata.file_format != RAW or metadata.raw == raw_of(stack)


def read_for(image: Image, stack: Stack) -> Image:
    """The image as this stack takes it, which for a raw file means reading again."""
    origin = image._metadata.origin
    return (
        image if is_read_for(image, stack) or not origin else read(origin.path, raw=raw_of(stack))
    )
