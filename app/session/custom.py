"""Keeps a document's custom filters in step with their files."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from culens.edit.keys import Key
from culens.edit.step import Stack, Step, keyable
from culens.engine.cuda import driver
from culens.engine.cuda.launching import rehearse, stand_in
from culens.engine.cuda.library import library_of
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.filters.custom.family import CustomFilter, carried_over, compile_problem, path_of
from culens.filters.custom.folders import custom_files, load_filter, load_functions, python_files
from culens.filters.framework.filter import Filter
from culens.filters.framework.traits import Traits
from culens.library.presets import Placeholder, step_or_placeholder
from culens.model.errors import CompileError, CudaError, UsageError
from culens.model.samples import UINT8
from culens.session.document import Document
from culens.session.events import Event

_TOPIC = "custom"


class CustomFilters:
    """A new version takes the place of the old one only once it has compiled."""

    def __init__(self, document: Document, compiles: bool) -> None:
        self.checked: Event[[Path, str]] = Event()  # a file and its error, which may be empty
        self.watched: set[Path] = set()  # checked even where no step uses them
        self._document, self._compiles = document, compiles

    def refresh(self) -> None:
        """Reloads the filters in use, and retries the steps whose file was missing."""
        steps = self._document.edits.all_steps()
        used = {path_of(type(step.filter)) for step in steps}
        for path in set(custom_files().values()) & (used | self.watched):
            self.check(path)
        for path in python_files():
            done, failed = partial(self._renew, path), partial(self._fail, path)
            self._document.tasks.run("compile", partial(load_functions, path), done, failed)
        if any(isinstance(step.filter, Placeholder) for step in steps):
            self._document.edits.rewrite_steps(_retried)

    def check(self, path: Path, then: Callable[[type[CustomFilter]], object] | None = None) -> None:
        def succeeded(kind: type[CustomFilter]) -> None:
            self.replace(path, kind)
            self._document.settled.emit(f"{_TOPIC} {path}")
            self.checked.emit(path, "")
            if then:
                then(kind)

        image, failed = self._document.image, partial(self._fail, path)
        traits = traits_of(image) if image and self._compiles else None
        self._document.tasks.run("compile", partial(_compiled, path, traits), succeeded, failed)

    def _renew(self, path: Path, kinds: Mapping[str, type[Filter]]) -> None:
        self._document.settled.emit(f"{_TOPIC} {path}")
        for kind in kinds.values():
            self.replace(path, kind)

    def _fail(self, path: Path, problem: str) -> None:
        self.checked.emit(path, problem)
        self._document.complain(problem.partition("\n")[0], f"{_TOPIC} {path}")

    def replace(self, path: Path, kind: type[Filter]) -> None:
        """Puts `kind` into its steps from that file, also those that undo would bring back."""

        def upgraded(step: Step) -> Step:
            old = step.filter
            is_other = not isinstance(old, CustomFilter) and old.name != kind.name
            if path_of(type(old)) != path or type(old) is kind or is_other:
                return step
            numbers = keyable(kind)

            def carried(name: str, key: Key) -> Key | None:
                with contextlib.suppress(KeyError, ValueError):
                    return key._replace(value=numbers[name].checked(key.value))
                return None

            try:
                return replace(step, filter=carried_over(old, kind), keys=step.keys.mapped(carried))
            except UsageError as error:  # it has come to change the size, and the step has a mask
                self._fail(path, str(error))
                return step

        self._document.edits.rewrite_steps(upgraded)


def without_custom(stack: Stack, name: str | None = None) -> Stack:
    """With the custom filters switched off, or only the one of that name."""
    custom = (step for step in stack if step.enabled and isinstance(step.filter, CustomFilter))
    off = {step for step in custom if name in (None, step.filter.name)}
    return tuple(replace(step, enabled=False) if step in off else step for step in stack)


def _retried(step: Step) -> Step:
    """A stored step may have been waiting for its file."""
    return step_or_placeholder(step.filter.record) if isinstance(step.filter, Placeholder) else step


def _compiled(path: Path, traits: Traits | None) -> type[CustomFilter]:
    kind = load_filter(path)
    if traits:
        need = rehearse(plan((Step(kind()),), traits)[-1], stand_in(traits, UINT8))
        # Without CUDA nothing can be compiled, and a notice says so when the step is drawn.
        with contextlib.suppress(CudaError):
            try:
                library_of(driver.open_device()).get_all(need.variants)
            except CompileError as error:
                raise UsageError(f"{path.name}: {compile_problem(error)}") from None
    return kind
