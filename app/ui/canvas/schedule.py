"""What the canvas wants, what it has, and so what the worker does next."""

from dataclasses import dataclass, field
from typing import NamedTuple

from culens.document.jobs import Content, Region, Role
from culens.document.previews import PreviewPolicy
from culens.engine.base import Display
from culens.engine.native import traits_of
from culens.engine.scopes import Scope
from culens.image import Image
from culens.samples import ValueRange
from culens.stack import Stack


@dataclass
class Wishes:
    """The one waiting request: a newer wish replaces an older one."""

    image: Image | None = None
    stack: Stack = ()
    revision: int = 0
    dragging: bool = False
    display_range: ValueRange | None = None
    monitor_profile: bytes | None = None
    zoom: float = 1.0
    original: bool = False
    scope: Scope | None = None
    histograms: dict[object, int] = field(default_factory=dict)  # by reader, of a step's input
    # By reader. One that reads nothing just now stays listed, so that the result is still kept.
    regions: dict[str, Region | None] = field(default_factory=dict)

    def content(self, keeping_is_free: bool) -> Content | None:
        if self.image is None:
            return None
        shown = self.display_range or self.image._metadata.display_range or (0.0, 1.0)
        keep = keeping_is_free or self.scope is not None or bool(self.regions)
        return Content(self.image, self.stack, Display(shown, keep), self.revision)


class Work(NamedTuple):
    draws: dict[Role, tuple[Content, float]]  # with the factor by which each is reduced
    scope: Scope | None
    regions: dict[str, Region]
    histogram: tuple[object, Content] | None
    prepare: Content | None
    colours: tuple[Image, bytes | None] | None


class Schedule:
    """Remembers what was tried, so that what failed is not tried again unchanged."""

    def __init__(self, engine: str) -> None:
        self.previews = PreviewPolicy(engine)
        self._result: tuple[Content, bool] | None = None  # and whether it was the exact one
        self._original: Content | None = None
        self._scope: Scope | None = None
        self._regions: dict[str, Region] = {}
        self._histograms: dict[object, Content] = {}
        self._prepared: tuple[object, ...] = ()
        self._colours: tuple[object, ...] = ()

    @property
    def shows_preview(self) -> bool:
        return self._result is not None and not self._result[1]

    def next_work(self, wishes: Wishes, content: Content, may_preview: bool) -> Work:
        draws: dict[Role, tuple[Content, float]] = {}
        factor = 1.0
        kept = content._replace(display=Display(content.display.range, keep=True))
        if self._result not in ((content, True), (kept, True)):
            factor = self.previews.factor(content, wishes.zoom) if may_preview else 1.0
            if factor == 1:
                draws[Role.EXACT] = content, factor
            elif self._result != (content, False):
                draws[Role.PREVIEW] = content, factor
        regions = {
            reader: region
            for reader, region in wishes.regions.items()
            if region and (draws or self._regions.get(reader) != region)
        }
        scope = wishes.scope if draws or wishes.scope != self._scope else None
        if factor == 1 and (wishes.original or wishes.regions):
            original = content.original()
            if original != self._original and (wishes.original or not content.is_own_source):
                draws[Role.ORIGINAL] = original, factor
                regions = {reader: region for reader, region in wishes.regions.items() if region}
        # In a job of its own, so that no frame waits for it.
        histogram = None if draws or wishes.dragging else self._next_histogram(wishes, content)
        prepare = None if wishes.dragging or _kernel_key(content) == self._prepared else content
        colours = content.image, wishes.monitor_profile
        return Work(
            draws,
            scope,
            regions,
            histogram,
            prepare,
            None if _colour_key(*colours) == self._colours else colours,
        )

    def note_tried(self, work: Work) -> None:
        for role, (content, _) in work.draws.items():
            if role is Role.ORIGINAL:
                self._original = content
            else:
                self._result, self._scope, self._regions = (content, role is Role.EXACT), None, {}
        self._scope = work.scope or self._scope
        self._regions |= work.regions
        self._histograms.update([work.histogram] if work.histogram else [])
        self._prepared = _kernel_key(work.prepare) if work.prepare else self._prepared
        self._colours = _colour_key(*work.colours) if work.colours else self._colours

    def forget_original(self) -> None:
        self._original = None

    def note_cancelled(self) -> None:
        """The renderer has let go of its last result."""
        self._result = self._original = None

    def _next_histogram(self, wishes: Wishes, content: Content) -> tuple[object, Content] | None:
        for reader in self._histograms.keys() - wishes.histograms.keys():
            del self._histograms[reader]
        for reader, index in wishes.histograms.items():
            entering = content._replace(stack=content.stack[:index], display=Display())
            if index <= len(content.stack) and self._histograms.get(reader) != entering:
                return reader, entering
        return None


def _kernel_key(content: Content) -> tuple[object, ...]:
    """New pixels of the same kind need no new kernels."""
    return traits_of(content.image), content.stack, content.display, content.revision


def _colour_key(image: Image, monitor_profile: bytes | None) -> tuple[object, ...]:
    return image._metadata.profile, image._metadata.encoding, image.linear, monitor_profile
