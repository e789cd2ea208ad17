"""Stored steps that this installation cannot run, kept so that they are written back whole."""

import json
from collections.abc import Mapping
from typing import Any

from culens.edit.step import Step, step_from_record
from culens.filters.framework.filter import Filter
from culens.filters.framework.parameters import path
from culens.model.errors import UsageError


class Placeholder(Filter):
    """Holds the place of a step with an unknown filter, a wrong value or no mask. Always off."""

    text: str = path("The step as it was stored, in JSON.")
    reason: str = path("Why it cannot run.")

    @property
    def record(self) -> Any:
        return json.loads(self.text)


def step_or_placeholder(record: object) -> Step:
    try:
        return step_from_record(record)
    except UsageError as error:
        return placeholder(record, str(error))


def placeholder(record: object, reason: str) -> Step:
    text = json.dumps(record, ensure_ascii=False)
    return Step(Placeholder(text=text, reason=reason), enabled=False)


def label_of(step: Step) -> str:
    if not isinstance(step.filter, Placeholder):
        return step.filter.label
    record = step.filter.record
    return str(record.get("filter", "Step") if isinstance(record, Mapping) else record)[:80]


def problems_of(stack: tuple[Step, ...]) -> list[str]:
    return [
        f"step {number}: {step.filter.reason}"
        for number, step in enumerate(stack, 1)
        if isinstance(step.filter, Placeholder)
    ]
