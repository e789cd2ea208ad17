"""Follows the open file, its folder and the files that steps read."""

from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from culens.document.image_cache import Stamp, stamp_of
from culens.document.session import Session
from culens.document.unusable import Unusable
from culens.ui.canvas.widget import Canvas

# A program that writes a file changes it many times. Only the last counts.
_QUIET_MILLISECONDS = 200


class FileWatcher(QFileSystemWatcher):
    changed = Signal()

    def __init__(self, session: Session, canvas: Canvas, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._canvas = session, canvas
        self._step_files: dict[Path, Stamp] = {}
        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MILLISECONDS)
        self._quiet.timeout.connect(self._look)
        self.fileChanged.connect(lambda name: self._quiet.start())
        # A folder that never rests must not put off the look for ever.
        self.directoryChanged.connect(lambda name: self._quiet.isActive() or self._quiet.start())
        session.document.turned.connect(self._watch)
        session.document.editor.changed.connect(self._on_stack_changed)
        self._on_stack_changed()

    def _on_stack_changed(self) -> None:
        editor = self._session.document.editor
        if editor.dragging:
            return
        files = {
            Path(name)
            for step in editor.stack
            if not isinstance(step.filter, Unusable)
            for parameter in step.filter.parameters
            if parameter.kind == "path" and (name := getattr(step.filter, parameter.name))
        }
        if files != self._step_files.keys():
            self._step_files = {path: stamp_of(path) for path in files}
            self._watch()

    def _watch(self) -> None:
        """A file that is replaced drops off the list, and only its folder tells of the new one."""
        files = filter(None, [self._session.document.path, *self._step_files])
        wanted = {str(each) for path in files for each in (path, path.absolute().parent)}
        watched = {*self.files(), *self.directories()}
        for name in watched - wanted:
            self.removePath(name)
        for name in wanted - watched:
            self.addPath(name)

    def _look(self) -> None:
        self._watch()
        self._session.browser.refresh()
        self.changed.emit()
        stamps = {path: stamp_of(path) for path in self._step_files}
        if stamps != self._step_files:
            self._step_files = stamps
            self._canvas.refresh()
