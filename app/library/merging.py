"""Joins what two windows made of one saved edit. Steps are records, as a preset holds them."""

import json
from collections import Counter
from collections.abc import Hashable
from typing import Any

from culens.library.records import EditRecord, has_own_mask

_ABSENT = object()


class _ConflictError(Exception):
    pass


def merged(base: EditRecord, ours: EditRecord, theirs: EditRecord) -> EditRecord:
    """A three-way merge: `base` with the changes of both sides."""
    source = theirs.source if ours.source == base.source else ours.source
    return EditRecord(_merged_steps(base.steps, ours.steps, theirs.steps), source)


def _merged_steps(base: list[Any], ours: list[Any], theirs: list[Any]) -> list[Any]:
    """Keeps all work.

    A step that one removed and the other changed stays. Where both set one value differently ours
    counts, and their step stays beside it switched off, so that neither is lost.
    """
    if theirs in (base, ours) or ours == base:
        return theirs if ours == base else ours
    old: dict[Hashable, Any] = dict(enumerate(base))
    own, other = _identified(ours, base), _identified(theirs, base)
    result = []
    for key in _order(list(own), list(other)):
        was, mine, its = (side.get(key, _ABSENT) for side in (old, own, other))
        try:
            steps = [_value(was, mine, its)]
        except _ConflictError:
            is_shared = mine is not _ABSENT and isinstance(its, dict)
            steps = [mine, its | {"enabled": False} if is_shared else its]
            if is_shared and has_own_mask(its):
                steps.reverse()  # or the steps that share the mask above them would get theirs
        result += [step for step in steps if step is not _ABSENT]
    return result


def _identified(steps: list[Any], base: list[Any]) -> dict[Hashable, Any]:
    """The steps in order, keyed by the index in `base` of an equal step, else of their filter."""
    places: dict[int, int] = {}
    for likeness in (_whole, _filter_of):
        for index, step in enumerate(steps):
            like = (at for at, old in enumerate(base) if likeness(old) == likeness(step))
            free = next((at for at in like if at not in places.values()), None)
            if index not in places and free is not None:
                places[index] = free
    seen: Counter[str] = Counter()
    identified: dict[Hashable, Any] = {}
    for index, step in enumerate(steps):
        # A step that both have added alike is one step.
        text = json.dumps(step, sort_keys=True)
        seen[text] += index not in places
        identified[places.get(index, (text, seen[text]))] = step
    return identified


def _whole(step: Any) -> Any:
    return step


def _filter_of(step: Any) -> Any:
    return step.get("filter") if isinstance(step, dict) else step


def _order(ours: list[Hashable], theirs: list[Hashable]) -> list[Hashable]:
    """Their order, or ours if we moved steps. The other side's keys go before their successors."""
    old = [key for key in ours if isinstance(key, int)]
    order, rest = (list(theirs), ours) if old == sorted(old) else (list(ours), theirs)
    place = len(order)
    for key in reversed(rest):
        if key in order:
            place = order.index(key)
        else:
            order.insert(place, key)
    return order


def _value(base: Any, ours: Any, theirs: Any) -> Any:
    if theirs in (base, ours) or ours == base:
        return theirs if ours == base else ours
    if not all(isinstance(side, dict) for side in (base, ours, theirs)):
        raise _ConflictError
    values = {
        key: _value(*(side.get(key, _ABSENT) for side in (base, ours, theirs)))
        for key in ours | theirs
    }
    return {key: value for key, value in values.items() if value is not _ABSENT}
