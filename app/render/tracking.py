"""Where the parts of a tracked mask lie on a frame, and where their subjects are lost."""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from culens.edit.keys import NO_KEYS, SAME_SECONDS, is_same_time
from culens.edit.masks import Brush, Mask, ObjectPart, Part, Radial, Selection
from culens.edit.moving import drawings_of, moved
from culens.edit.sharing import mask_owner
from culens.edit.step import Stack
from culens.engine.base import Engine
from culens.engine.masks.combine import Combine
from culens.engine.masks.paint import Paint
from culens.engine.native import traits_of
from culens.engine.plan import Analyser
from culens.filters.algorithms.tracking import Outline, Track, frame_at
from culens.filters.framework.film import Analysed
from culens.model.errors import CulensError, FilterError
from culens.model.image import Image, Metadata
from culens.model.placement import Placement
from culens.model.samples import UINT8, Array
from culens.render import objects
from culens.render.sources import Excerpt
from culens.render.step_inputs import analyser_on_screen, analysis_job, own_film

Span = tuple[float, float]  # the times of its first and last frame
_SIDE = 1024  # of the plane that an outline is traced on
_LINGERING_SECONDS = 0.3  # a sliver of an absent subject may still show for so long
_MOST_NAMED, _MOST_KEPT = 5, 64
_selections: dict[tuple[object, Part], Selection] = {}  # by the film's key and the drawing


class Path(NamedTuple):
    """Of one part, for each frame of the film."""

    times: Array
    drawings: Array  # the index of the drawing that it is moved from
    motions: Array
    is_lost: Array
    is_gone: Array  # the part selects nothing there

    def lost_span_at(self, time: float) -> Span | None:
        own = self.times[frame_at(self.times, time)]
        return next((span for span in self.lost_spans() if span[0] <= own <= span[1]), None)

    def lost_spans(self) -> list[Span]:
        edges = np.flatnonzero(np.diff(self.is_lost, prepend=False, append=False))
        starts, ends = self.times[edges[::2]].tolist(), self.times[edges[1::2] - 1].tolist()
        return [*zip(starts, ends, strict=True)]


def followed(
    mask: Mask,
    at: Metadata,
    frame: Image,
    analyse: Analyser,
    engine: Engine | None = None,
    is_strict: bool = False,
) -> Mask:
    """A part stays as it was drawn until its track is there, and where it is lost stays where it
    was last seen. If it `is_strict` that raises FilterError. Without an engine no model runs."""
    parts = [*mask.parts]
    for index, part in enumerate(mask.parts):
        if not (drawings := drawings_of(mask, part)):
            continue
        drawing, motion = min(drawings, key=lambda each: abs(_time_of(each) - at.time)), None
        # So a drag of the part itself starts no analysis.
        is_drawn_here = is_same_time(_time_of(drawing), at.time)
        if not is_drawn_here and (path := path_of(mask, part, frame, analyse, engine)):
            row = frame_at(path.times, at.time)
            if is_strict and path.is_lost[row]:
                _check_found(path, (at.time, at.time))
            if path.is_gone[row] and engine:
                parts[index] = Brush(op=part.op, invert=part.invert)
                continue
            drawing, motion = drawings[path.drawings[row]], path.motions[row]
        values = _placed(drawing, motion, frame, engine)
        parts[index] = own = part._with(**values)
        if isinstance(own, ObjectPart) and own.result and engine:
            parts[index] = own._with(result=objects.claimed(own.result, own, frame))
    return mask._with(parts=tuple(parts))


def path_of(
    mask: Mask, part: Part, frame: Image, analyse: Analyser, engine: Engine | None = None
) -> Path | None:
    """None unless the part follows a subject, and while that is still being analysed."""
    drawings = drawings_of(mask, part)
    times, tracks = [0, *map(_time_of, drawings), math.inf], []
    for start, given, end in zip(times, drawings, times[2:], strict=False):
        drawing = _bare(given)
        plane = _selection(drawing, frame, engine) if isinstance(drawing, ObjectPart) else None
        if not (
            outline := _outline(drawing._with(result=plane) if plane else drawing, _sides(frame))
        ):
            return None
        tracks.append(analyse(Track(outline, _time_of(drawing), start, end)))
    return (
        _joined(tuple(tracks), tuple(times[1:-1]), part.absent) if tracks and all(tracks) else None
    )


def lost_span_on(mask: Mask, part: Part, frame: Image) -> Span | None:
    """Around that frame, as far as is known without waiting."""
    time = frame._metadata.time
    if any(is_same_time(_time_of(each), time) for each in drawings_of(mask, part)):
        return None
    path = path_of(mask, part, frame, analyser_on_screen(frame))
    return path.lost_span_at(time) if path else None


def lost_on_screen(stack: Stack, frame: Image) -> list[Span] | None:
    """None while a track is being analysed."""
    try:
        paths = [
            path_of(mask, part, frame, analyser_on_screen(frame))
            for _, mask, part in _tracked_parts(stack)
        ]
    except CulensError:  # drawing reports it
        return []
    return sorted(span for it in paths if it for span in it.lost_spans()) if all(paths) else None


def check_tracks(stack: Stack, frame: Image, engine: Engine, between: Span) -> None:
    """Waits for the tracks of the frame's film. Raises FilterError if one is lost in that span."""
    for index, mask, part in _tracked_parts(stack):
        try:
            path = path_of(
                mask, part, frame, lambda it: analysis_job(it, frame).result(True), engine
            )
            if path:
                _check_found(path, between)
        except FilterError as error:
            raise FilterError(f"step {index + 1}: {stack[index].filter.name}: {error}") from None


def _tracked_parts(stack: Stack) -> Iterator[tuple[int, Mask, Part]]:
    """Each with the index of a step that uses it."""
    users = {mask_owner(stack, at): at for at, step in enumerate(stack) if step.enabled}
    for owner, index in users.items():
        if owner is not None and isinstance(mask := stack[owner].mask, Mask):
            yield from ((index, mask, part) for part in mask.parts if drawings_of(mask, part))


def _check_found(path: Path, between: Span) -> None:
    start, end = (path.times[frame_at(path.times, time)] for time in between)
    if spans := [span for span in path.lost_spans() if span[1] >= start and span[0] <= end]:
        named = [f"from {first:.3f} to {last:.3f} s" for first, last in spans[:_MOST_NAMED]]
        named += ["and later"] * (len(spans) > _MOST_NAMED)
        raise FilterError(
            f"the mask has lost its subject {', '.join(named)}; "
            "correct it there, or mark the subject as absent"
        )


def _bare(drawing: Part) -> Any:
    """Without all that its track does not depend on, so that a change of that finds it cached."""
    plain = {name: each.default for name, each in drawing.parameters().items()}
    plain = {name: value for name, value in plain.items() if name not in drawing.drawn}
    return drawing._with(**plain, corrections=(), absent=(), keys=NO_KEYS)


def _time_of(drawing: Part) -> float:
    return drawing.track or 0


def _sides(frame: Image) -> tuple[float, float]:
    width, height = traits_of(frame).size
    return width / max(width, height), height / max(width, height)


@functools.lru_cache(maxsize=_MOST_KEPT)
def _joined(
    tracks: tuple[Analysed, ...], drawn: tuple[float, ...], absent: tuple[Span, ...]
) -> Path:
    """Each frame takes the nearest drawing that has found the subject there."""
    rows = np.vstack([each.values for each in tracks])
    owners = np.repeat(range(len(tracks)), [len(each.values) for each in tracks])
    order = np.lexsort([np.abs(rows[:, 0] - np.take(drawn, owners)), -rows[:, 1], rows[:, 0]])
    times, firsts = np.unique(rows[order, 0], return_index=True)
    rows, owners = rows[order[firsts]], owners[order[firsts]]
    is_missed, is_absent = rows[:, 1] == 0, np.zeros(len(rows), bool)
    for first, last in absent:
        is_absent |= (times >= first - SAME_SECONDS) & (times <= last + SAME_SECONDS)
    seen = np.array([-math.inf, *times[~is_missed], math.inf])
    after = np.searchsorted(seen, times)
    is_far = np.minimum(seen[after] - times, times - seen[after - 1]) > _LINGERING_SECONDS
    return Path(
        times, owners, rows[:, 2:].reshape(-1, 2, 3), is_missed & ~is_absent, is_absent & is_far
    )


def _placed(
    drawing: Part, motion: Array | None, frame: Image, engine: Engine | None
) -> dict[str, Any]:
    values = {name: getattr(drawing, name) for name in drawing.drawn}
    values |= {} if motion is None else moved(drawing, motion)
    if isinstance(drawing, ObjectPart) and (result := _selection(drawing, frame, engine)):
        numbers = None if motion is None else tuple(motion.flat)
        values["result"] = _warped(result, numbers, _sides(frame)) if numbers else result
    return values


@functools.lru_cache(maxsize=_MOST_KEPT)
def _warped(result: Selection, motion: tuple[float, ...], sides: tuple[float, float]) -> Selection:
    across, down = np.divide(Selection.SIDE, sides)
    to_plane = np.array([[across, 0, -0.5], [0, down, -0.5], [0, 0, 1]])
    matrix = to_plane @ np.reshape([*motion, 0, 0, 1], (3, 3)) @ np.linalg.inv(to_plane)
    plane = _plane_of(result)
    made = cv2.warpAffine(plane, matrix[:2], plane.shape, borderMode=cv2.BORDER_REPLICATE)
    return Selection.of(made.tobytes(), ())


def _plane_of(result: Selection) -> Array:
    return np.frombuffer(result.values, UINT8).reshape(Selection.SIDE, -1)


def _selection(drawing: ObjectPart, frame: Image, engine: Engine | None) -> Selection | None:
    """Of the frame that it was drawn on."""
    film = own_film(frame)
    film = film.whole if isinstance(film, Excerpt) else film
    if (key := (film.key, _bare(drawing))) not in _selections and engine:
        result = objects.known_result(drawing, frame) if frame._metadata.is_video else None
        if not (result and result is drawing.result):
            own = film.reopened()
            result = objects.result_for(
                drawing, own.frame(frame_at(film.times()[:-1], _time_of(drawing))), engine
            )
            own.close()
        for old in [*_selections][:-_MOST_KEPT]:
            _selections.pop(old, None)
        _selections[key] = result
    return _selections.get(key, drawing.result)


@functools.lru_cache(maxsize=_MOST_KEPT)
def _outline(drawing: Part, sides: tuple[float, float]) -> Outline:
    """Around what it selects of the picture. Empty for an object that has no result yet."""
    width, height = (max(round(side * _SIDE), 1) for side in sides)
    coordinates = Placement(across=(1 / _SIDE, 0), down=(0, 1 / _SIDE))
    if isinstance(drawing, ObjectPart):
        if not drawing.result:
            return ()
        inside = cv2.resize(_plane_of(drawing.result), (width, height)) >= 128
    elif isinstance(drawing, Brush):
        plane = Paint((width, height), coordinates, drawing.strokes).on_cpu([])
        inside = plane[..., 0] > plane.max() / 4
    else:
        shape = drawing._with(softness=0) if isinstance(drawing, Radial) else drawing
        inside = Combine((width, height), coordinates, (shape,)).on_cpu([])[..., 0] > 2**15
    contours, _ = cv2.findContours(inside.view(UINT8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    polygons = ((cv2.approxPolyDP(it, 0.7, True).reshape(-1, 2) + 0.5) / _SIDE for it in contours)
    # With nothing to follow, it is lost everywhere.
    return tuple(tuple(map(tuple, each.tolist())) for each in polygons) or (((0, 0),),)
