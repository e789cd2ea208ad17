"""Follows the open file, its folder, its saved edit and the files that steps read."""

import os
from pathlib import Path

from culens.edit.masks import FilePart, Mask
from culens.files.sequences import is_pattern
from culens.files.stamps import Stamp, stamp_of
from culens.library.entries import stores_of
from culens.library.presets import Placeholder
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.library.library import Library


class FileWatcher:
    def __init__(self, session: Session, canvas: Canvas, library: Library) -> None:
        self._document, self._browser = session.document, session.browser
        self._canvas, self._library, self._shoot = canvas, library, session.shoot
        self._step_files: dict[Path, Stamp] = {}
        self._document.editor.changed.connect(self._on_stack_changed)
        self._on_stack_changed()
        session.poller.watch(self._image_files, self._on_image_files)
        session.poller.watch(lambda: self._step_files, lambda _: self._on_step_files())

    def _image_files(self) -> list[Path]:
        path = self._document.path
        return [path, path.parent, *stores_of(Path(os.path.realpath(path)).parent)] if path else []

    def _on_image_files(self, changed: set[Path]) -> None:
        if path := self._document.path:
            self._browser.refresh(with_folder=path.parent in changed)
            if changed & {path, path.parent}:
                self._library.refresh()
            else:  # its versions may have changed
                self._shoot.forget([path])

    def _on_stack_changed(self) -> None:
        editor = self._document.editor
        if editor.dragging:
            return
        files = {
            Path(name)
            for step in editor.stack
            if not isinstance(step.filter, Placeholder)
            for parameter in step.filter.parameters
            if parameter.kind == "path" and (name := getattr(step.filter, parameter.name))
        }
        masks = (step.mask for step in editor.stack if isinstance(step.mask, Mask))
        parts = (part for mask in masks for part in mask.parts)
        files |= {Path(part.file) for part in parts if isinstance(part, FilePart)}
        files = {path.parent if is_pattern(path) else path for path in files}
        if files != self._step_files.keys():
            self._step_files = {path: stamp_of(path) for path in files}

    def _on_step_files(self) -> None:
        stamps = {path: stamp_of(path) for path in self._step_files}
        if stamps != self._step_files:
            self._step_files = stamps
            self._canvas.pipeline.refresh()
