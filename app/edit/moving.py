"""Masks that move over a film, by their keys or with their subject, and changes to them."""

import math
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np

from culens.edit.keys import NO_KEYS, Key, Keys, is_same_time
from culens.edit.masks import (
    STORED_NAMES,
    Brush,
    Keyed,
    Linear,
    Mask,
    ObjectPart,
    Part,
    Point,
    Radial,
)
from culens.edit.step import Step, values_at, with_values
from culens.model.samples import Array

Value = TypeVar("Value", bound=Keyed)
KeyChange = Callable[[str, Key], Key | None]  # as for `Keys.mapped`


def mask_at(mask: Mask, time: float) -> Mask:
    """With the values that its keys give. Its parts are where they were drawn."""
    parts = tuple(part.at(time) if part.keys else part for part in mask.parts)
    return mask.at(time)._with(parts=parts)


def drawings_of(mask: Mask, part: Part) -> list[Part]:
    """Each has its `track`, in rising order. There are none unless it follows a subject."""
    is_keyed = any(STORED_NAMES.get(name, name) in part.keys for name in part.drawn)
    if mask.track is None or is_keyed or not part.drawn or part == Brush():
        return []
    first = part._with(track=mask.track if part.track is None else part.track)
    return sorted([first, *part.corrections], key=lambda each: each.track or 0)


def moved(part: Part, motion: Array) -> dict[str, Any]:
    """Its drawn fields after an affine map of mask coordinates, but for an object's result."""
    turn, shift = motion[:, :2], motion[:, 2]

    def points(given: Any, low: float = -math.inf, high: float = math.inf) -> tuple[Point, ...]:
        found = (np.reshape(given, (-1, 2)) @ turn.T + shift).clip(low, high)
        return tuple(map(tuple, found.round(6).tolist()))

    if isinstance(part, Linear):
        return dict(zip(part.drawn, points([part.start, part.end]), strict=True))
    if isinstance(part, Radial):
        cosine, sine = math.cos(math.radians(part.degrees)), math.sin(math.radians(part.degrees))
        axes, radii, _ = np.linalg.svd(
            arms := turn @ [[cosine, -sine], [sine, cosine]] * part.radii
        )
        # Of the ellipse's two axes, the first is the one nearest to what the first has become.
        first = int(np.abs(along := arms[:, 0] @ axes).argmax())
        x, y = axes[:, first] * np.sign(along[first])
        sides = float(radii[first]), float(radii[1 - first])
        return {
            "centre": points(part.centre)[0],
            "radii": sides,
            "degrees": math.degrees(math.atan2(y, x)),
        }
    if isinstance(part, Brush):
        scale = math.sqrt(abs(np.linalg.det(turn)))
        strokes = (
            it._with(points=points(it.points), radius=it.radius * scale) for it in part.strokes
        )
        return {"strokes": tuple(strokes)}
    assert isinstance(part, ObjectPart)
    clicks, box = {name: points(getattr(part, name), 0, 1) for name in ("points", "exclude")}, None
    if part.box:
        corners = np.array(points([(x, y) for x in part.box[::2] for y in part.box[1::2]]))
        box = *corners.min(axis=0).clip(-1, 1).tolist(), *corners.max(axis=0).clip(0, 2).tolist()
    return clicks | {"box": box, "extents": part.extents}


def with_changes(stored: Mask, shown: Mask, edited: Mask, time: float) -> Mask:
    """The stored mask after a person has made `edited` of what was `shown` at that time."""
    if len(edited.parts) == len(shown.parts):
        triples = zip(stored.parts, shown.parts, edited.parts, strict=True)
        parts = [_part_with_changes(stored, *each, time) for each in triples]
    else:
        left = [*zip(shown.parts, stored.parts, strict=True)]
        parts = []
        for part in edited.parts:
            if pair := next((each for each in left if each[0] == part), None):
                left.remove(pair)
            is_later = stored.track is not None and not is_same_time(stored.track, time)
            parts.append(pair[1] if pair else part._with(track=time if is_later else None))
    return _changed(stored, _changes(shown, edited) | {"parts": tuple(parts)}, time)


def with_track(stored: Mask, shown: Mask, time: float | None) -> Mask:
    """It follows its subject from where it is shown at that time. With None it stays there."""
    parts = (part._with(track=None, corrections=(), absent=()) for part in shown.parts)
    return replace(stored, parts=tuple(parts), track=time)


def _part_with_changes(mask: Mask, stored: Part, shown: Part, edited: Part, time: float) -> Part:
    """One that follows a subject is corrected at that time, unless it was drawn there."""
    changes, drawings = _changes(shown, edited), drawings_of(mask, stored)
    if drawings and changes.keys() & stored.drawn:
        drawn = {name: getattr(edited, name) for name in stored.drawn}
        if is_same_time(stored.track if stored.track is not None else mask.track or 0, time):
            changes |= drawn
        else:
            changes = {name: it for name, it in changes.items() if name not in drawn}
            kept = (it for it in stored.corrections if not is_same_time(it.track or 0, time))
            changes["corrections"] = *kept, type(stored)(**drawn, track=time)
    return _changed(stored, changes, time) if changes else stored


def _changes(shown: Keyed, edited: Keyed) -> dict[str, Any]:
    """Not of keys and corrections, which are out of date in a part that is being dragged."""
    names = {each.name for each in fields(edited) if each.init} - {"keys", "corrections"}
    return {name: it for name in names if (it := getattr(edited, name)) != getattr(shown, name)}


def _changed(stored: Value, changes: dict[str, Any], time: float) -> Value:
    keys = stored.keys
    names = [name for name in changes if STORED_NAMES.get(name, name) in keys]
    keys = keys.with_values(time, {STORED_NAMES.get(it, it): changes.pop(it) for it in names})
    return replace(stored, **changes, keys=keys)


def with_key_toggled(
    stored: Mask, shown: Keyed, position: int | None, name: str, time: float
) -> Mask:
    """Of the part at that position, or of the mask. All that places a shape gets keys together."""
    own = {STORED_NAMES.get(each, each): each for each in shown.keyable()}
    shape = [key for key, each in own.items() if each in getattr(shown, "drawn", ())]
    values = {key: getattr(shown, own[key]) for key in (shape if name in shape else [name])}
    keys = shown.keys.toggled(time, values)
    if position is None:
        return with_keys(stored, keys, time)
    return stored.with_part(position, with_keys(stored.parts[position], keys, time))


def with_keys(value: Value, keys: Keys, time: float) -> Value:
    """What loses its last key keeps the value that it had at that time."""
    return value.at(time)._with(keys=keys or NO_KEYS)


def step_with_keys(step: Step, keys: Keys, time: float) -> Step:
    """Likewise."""
    freed = {name: it for name, it in values_at(step, time).items() if name not in keys}
    return with_values(replace(step, keys=keys), time, freed)


def key_times(step: Step) -> dict[float, str]:
    """Of the step and its mask, each with its easing."""
    held = (step.mask, *step.mask.parts) if isinstance(step.mask, Mask) else ()
    lists = (keys for each in (step, *held) for keys in each.keys.values())  # type: ignore[attr-defined]
    return {key.time: key.easing for keys in lists for key in keys}


def correction_times(step: Step) -> list[float]:
    parts = step.mask.parts if isinstance(step.mask, Mask) else ()
    return [each.track or 0 for part in parts for each in part.corrections]


def without_corrections(step: Step, time: float) -> Step:
    if not (isinstance(mask := step.mask, Mask) and time in correction_times(step)):
        return step
    parts = (
        part._with(corrections=tuple(each for each in part.corrections if each.track != time))
        for part in mask.parts
    )
    return replace(step, mask=mask._with(parts=tuple(parts)))


def with_keys_changed(step: Step, change: KeyChange, time: float) -> Step:
    """Also those of its mask."""

    def changed(value: Value) -> Value:
        keys = value.keys.mapped(change)
        return value if keys == value.keys else with_keys(value, keys, time)

    if not key_times(step):
        return step
    if isinstance(mask := step.mask, Mask):
        step = replace(step, mask=changed(mask)._with(parts=tuple(map(changed, mask.parts))))
    return step_with_keys(step, step.keys.mapped(change), time)
