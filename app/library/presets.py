"""Presets: edits in files of their own, and turning an edit into its record and back."""

import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from culens.edit.edit import Edit
from culens.edit.mask_records import CANNOT_STORE
from culens.edit.masks import ABOVE, ArrayPart, FilePart, Mask, NamedMask
from culens.edit.sharing import lack_of_mask
from culens.edit.step import Stack, Step, mask_files, step_from_record, step_record
from culens.filters.framework.filter import Filter
from culens.filters.framework.names import canonical
from culens.filters.framework.parameters import path
from culens.library.migration import upgraded
from culens.library.records import (
    EditRecord,
    has_own_mask,
    held_mask_name,
    read_content,
    with_record_files,
    write_record,
)
from culens.model.errors import FileError, UsageError


class Placeholder(Filter):
    """A stored step that cannot run here, kept so that it is written back whole. Always off."""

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
        return step.name or step.filter.label
    record = step.filter.record
    return str(record.get("filter", "Step") if isinstance(record, Mapping) else record)[:80]


def problems_of(stack: tuple[Step, ...]) -> list[str]:
    return [
        f"step {number}: {step.filter.reason}"
        for number, step in enumerate(stack, 1)
        if isinstance(step.filter, Placeholder)
    ]


def load_preset(path: Path) -> Edit:
    """Raises UsageError unless every step can run."""
    return runnable(read_preset(path), path)


def runnable(edit: Edit, path: Path) -> Edit:
    if problems := problems_of(edit.steps):
        raise UsageError(f"{path}: {'; '.join(problems)}")
    return edit


def read_preset(path: Path) -> Edit:
    """Keeps a step that cannot run as a placeholder. Raises UsageError for what is no preset."""
    return edit_of(upgraded(read_content(path)), path.parent)


def edit_of(stored: EditRecord, folder: Path) -> Edit:
    steps, is_mask_lost, is_name_lost = [], False, dict[str, bool]()
    for record in stored.steps:
        step = anchored(step_or_placeholder(record), folder)
        missing = [name for name in mask_files(step) if not os.path.isfile(name)]  # noqa: PTH113, never raises
        cause = f"the mask file {missing[0]} is missing" if missing and step.enabled else ""
        is_lost = isinstance(step.mask, NamedMask) and is_name_lost.get(canonical(step.mask.name))
        if is_lost or (step.mask == ABOVE and is_mask_lost):  # or it would take another step's
            cause = "the step whose mask it shares cannot run"
        if cause:
            step = placeholder(step_record(step), f"{step.filter.name}: {cause}")
        if has_own_mask(record):
            is_mask_lost = isinstance(step.filter, Placeholder)
        is_name_lost[held_mask_name(record)] = is_mask_lost
        steps.append(step)
    return _without_unknown_masks(Edit(tuple(steps), stored.source))


def _without_unknown_masks(edit: Edit) -> Edit:
    """A step that names a mask which is not there cannot run, nor those that share it in turn."""
    steps, cause = [], ""
    for index, step in enumerate(edit.steps):
        if step.mask and step.mask != ABOVE:
            cause = lack_of_mask(edit.steps, index)
        is_lost = step.mask and cause
        steps.append(
            placeholder(step_record(step), f"{step.filter.name}: {cause}") if is_lost else step
        )
    return edit.with_steps(steps)


def save_preset(path: Path, edit: Edit) -> None:
    check_storable(edit.steps)
    write_record(path, edit_record(edit))


def check_storable(stack: Stack) -> None:
    for number, step in enumerate(stack, 1):
        parts = step.mask.parts if isinstance(step.mask, Mask) else ()
        if any(isinstance(part, ArrayPart) for part in parts):
            raise FileError(f"step {number}: {step.filter.name}: mask: {CANNOT_STORE}")


def edit_record(edit: Edit) -> EditRecord:
    """As it reads back from a file, with lists for tuples."""

    def as_read(step: Step) -> Any:
        record = record_of(step)
        # A mask is in that form already, and can be large.
        mask = {"mask": record.pop("mask")} if step.mask else None
        record = json.loads(json.dumps(record))
        return record | mask if mask else record

    return EditRecord([*map(as_read, edit.steps)], edit.source)


def record_of(step: Step) -> Any:
    if isinstance(step.filter, Placeholder):
        return step.filter.record
    return step_record(anchored(step, Path()))


def anchored(step: Step, folder: Path) -> Step:
    """Makes the step's file names absolute, so that it means the same from anywhere."""

    def absolute(name: str) -> str:
        return str((folder / Path(os.path.expanduser(name))).absolute())  # noqa: PTH111, never raises

    return step if isinstance(step.filter, Placeholder) else with_files(step, absolute)


def with_files(step: Step, change: Callable[[str], str]) -> Step:
    """With `change` applied to the name of each file that it reads."""
    if isinstance(step.filter, Placeholder):
        return placeholder(with_record_files(step.filter.record, change), step.filter.reason)
    if isinstance(mask := step.mask, Mask):
        for index, part in enumerate(mask.parts):
            if isinstance(part, FilePart):
                mask = mask.with_part(index, dataclasses.replace(part, file=change(part.file)))
        step = dataclasses.replace(step, mask=mask)
    files = {
        parameter.name: change(name)
        for parameter in step.filter.parameters
        if parameter.kind == "path" and (name := getattr(step.filter, parameter.name))
    }
    return dataclasses.replace(step, filter=step.filter.changed(**files)) if files else step
