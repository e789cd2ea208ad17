"""What every engine offers: it evaluates a plan into a sink."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from culens.edit.step import Stack, has_tone_map, range_shown
from culens.engine import native
from culens.engine.analyses import Analyses
from culens.engine.cache import Cache, full_key
from culens.engine.measuring.questions import Counts, Differences, Map, Painting, Pair, Survey
from culens.engine.node import Load, Plan, image_of
from culens.engine.plan import picks_of
from culens.engine.scopes import Scope
from culens.engine.sinks import HostArray, Memory, Screen, Sink
from culens.engine.tiles import Tile, tile_of
from culens.filters.framework.channels import with_channel_axis
from culens.filters.framework.traits import Traits
from culens.model.image import Image
from culens.model.missing import declares_missing, masked_like
from culens.model.placement import Placement, Region
from culens.model.samples import Array, DType, ValueRange

Value = TypeVar("Value")


class Timing(NamedTuple):
    indices: tuple[int, ...]  # fused steps share one time
    seconds: float


@dataclass(slots=True)
class Output:
    """What became of one plan."""

    plan: Plan
    timings: tuple[Timing, ...] = ()  # of the steps that ran; the others came from the cache
    image: Image | None = None  # for a HostArray
    seconds: float = 0.0
    has_loaded: bool = False  # the time includes bringing the source to the engine
    ends: ValueRange | None = None  # of a painting's colour map
    has_compiled: bool = False  # the times may include waiting for a kernel
    # Where only a region was drawn. The sink then starts with the rows of the tile's result.
    tile: Tile | None = None


class FullResult(ABC):
    """A result at full depth, for probes. It is valid until its evaluator's next call."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.traits = plan, plan[-1].traits
        self._held = Region(0, 0, *self.traits.size)

    def as_part_of(self, plan: Plan) -> Self:
        """Makes a tile's result answer `read` in the place of the whole."""
        self._held = self.traits.extent
        self.plan, self.traits = plan, plan[-1].traits
        return self

    def read(self, region: Region) -> Array:
        """(height, width, channels) of a region inside it, as an export would hold them."""
        exact = _copied_pixels(self.plan, region)
        if exact is not None:
            return exact
        pixels = self.read_native(region.relative_to(self._held))
        return native.in_own_values(pixels, image_of(self.plan[0]))

    def pair_with(self, reference: "FullResult", channel: int = -1) -> Pair:
        images = image_of(reference.plan[0]), image_of(self.plan[0])
        counts = Counts.of(*images), Counts.of(*images[::-1])
        return Pair(reference.traits, self.traits, channel, counts).checked()

    @abstractmethod
    def write_scope(self, scope: Scope, traits: Traits, shown: ValueRange, target: Memory) -> None:
        """The vertices are complete on return."""

    @abstractmethod
    def read_native(self, region: Region) -> Array:
        """The same in the depth of its traits, whose range means black to white."""

    @abstractmethod
    def differences(self, reference: "FullResult") -> Differences:
        """This and the other comparisons raise UsageError for a reference of another size."""

    @abstractmethod
    def score(self, reference: "FullResult", name: Map) -> float:
        """The mean of the SSIM, FLIP or relMSE map."""

    @abstractmethod
    def write_map(
        self, reference: "FullResult", name: Map, target: Memory, channel: int = -1
    ) -> None:
        """As float32, of one channel or else with the mean over all."""

    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def paint(self, reference: "FullResult | None", painting: Painting, sink: Screen) -> ValueRange:
        """Returns the values at the ends of the colour map."""


class Evaluator(ABC):
    """Caches results by key. Use it on one thread at a time."""

    stream = 0  # on which to map and unmap the memory that is lent to it

    _cache: Cache[Any]
    _analyses: Analyses

    def retain(self, plans: Sequence[Plan]) -> None:
        """Frees what belongs to none of these. Call it before one of them is evaluated."""
        self._cache.retain(plans)
        self._analyses.retain(plans)

    def has_full_result(self, plan: Plan) -> bool:
        return full_key(plan[-1]) in self._cache.values

    def tile(self, plan: Plan, region: Region, must_be_exact: bool) -> Tile | None:
        """For a region of the result, from what is cached. None where that would save nothing."""
        found = ((node.key, self._analyses.of(node)) for node in plan if node.indices)
        analyses = {key: kept for key, kept in found if kept and (kept[1] or not must_be_exact)}
        tile = tile_of(plan, region, self._cut, self._cache.values, analyses)
        return None if tile.plan[-1] is plan[-1] else tile

    def _cut(self, pixels: Any, region: Region) -> Any:
        return pixels[region.slices]

    @abstractmethod
    def evaluate(self, plan: Plan, sink: Sink, keep: bool = False) -> Output:
        """Fills the sink, or raises CulensError or CancelledError.

        With `keep`, the same pass also makes what `full_results` gives.
        """

    @abstractmethod
    def full_results(self, plans: Sequence[Plan]) -> list[FullResult]:
        """In one call, because making room for one could free another."""

    def prepare(self, stack: Stack, traits: Traits, shown: ValueRange, keep: bool) -> None:  # noqa: B027
        """Starts, in the background, whatever a drag of this stack's controls would wait for."""

    def wait_until_prepared(self) -> None:  # noqa: B027
        """Blocks until that work is done."""

    @abstractmethod
    def close(self) -> None:
        """Frees all memory. The evaluator may be used again."""


class Engine(ABC):
    name: str  # "cuda" or "cpu"
    description: str
    notice: str | None = None  # why this is not the engine that was hoped for

    @abstractmethod
    def evaluate(self, plan: Plan, sink: Sink) -> Output:
        """As an evaluator does, but without a cache, and from any thread."""

    @abstractmethod
    def ask(self, plans: Sequence[Plan], question: Callable[[list[FullResult]], Value]) -> Value:
        """As a probe does, but without a cache, and from any thread."""

    @abstractmethod
    def evaluator(self) -> Evaluator: ...

    def free_memory(self) -> None:  # noqa: B027
        """Gives back what `evaluate` holds on to for its next call."""


def described_as_result(plan: Plan) -> Image:
    """The source's pixels, with the metadata of the result."""
    image, load = image_of(plan[0]), plan[0].operation
    assert isinstance(load, Load)
    metadata, placement = image._metadata, plan[-1].placement
    if metadata.display_range:
        metadata = replace(metadata, display_range=range_shown(image, load.stack))
    if has_tone_map(load.stack):
        metadata = replace(metadata, is_tone_mapped=True)
    return replace(
        image, _metadata=metadata if placement == Placement() else metadata.moved(placement)
    )


def host_output(plan: Plan, sink: HostArray, compute: Callable[[DType], Array]) -> Output:
    """`compute` gives the result in a native type."""
    image = described_as_result(plan)
    is_own = sink.dtype is None or np.dtype(sink.dtype) == image.pixels.dtype
    if not is_own:
        pixels = compute(np.dtype(sink.dtype))
    elif plan[-1].is_copy:
        pixels = with_channel_axis(np.array(image.pixels, subok=declares_missing(image)))
    elif (exact := _copied_pixels(plan, Region(0, 0, *plan[-1].traits.size))) is not None:
        pixels = exact
    else:
        pixels = native.in_own_values(compute(plan[0].traits.depth), image)
    if isinstance(image.pixels, np.ndarray) and np.may_share_memory(pixels, image.pixels):
        pixels = pixels.copy()
    return Output(plan, image=native.with_pixels(image, np.require(pixels, requirements="C")))


def _copied_pixels(plan: Plan, region: Region) -> Array | None:
    """Of a result that is made of the image's own pixels, where floats would round them."""
    image, (x, y, width, height) = image_of(plan[0]), region
    if native.is_native(image) or not isinstance(image.pixels, np.ndarray):
        return None
    if (picks := picks_of(plan)) is None:
        return None
    part = picks._replace(rows=picks.rows[y : y + height], columns=picks.columns[x : x + width])
    pixels = with_channel_axis(part.of(np.asarray(image.pixels)))
    if isinstance(own := image.pixels, np.ma.MaskedArray):
        return masked_like(own, pixels, with_channel_axis(part.of(np.ma.getmaskarray(own))))
    return pixels
