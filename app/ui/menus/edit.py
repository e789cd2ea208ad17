"""The Edit menu."""

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from culens.exporting.command import apply_command
from culens.files.metadata.record import FileMetadata
from culens.model.samples import Array
from culens.session.session import Session
from culens.ui import exchange
from culens.ui.text import menu_text
from culens.ui.widgets import Key, add_action, add_toggle


class EditMenu(QMenu):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__("&Edit", window)
        self._session = session
        document = self._document = session.document
        editor = document.editor
        self.undo = add_action(self, "&Undo", editor.undo, Key.Undo, icon="undo")
        self.redo = add_action(self, "&Redo", editor.redo, "Ctrl+Shift+Z", "Ctrl+Y", icon="redo")
        self.addSeparator()
        add_action(self, "&Copy Image", lambda: session.exporter.copy(self._offer), Key.Copy)
        add_action(self, "Copy as Co&mmand", self._copy_command, "Ctrl+Shift+C")
        add_action(self, "&Paste", self._paste, Key.Paste)
        self.addSeparator()
        self.pin = add_toggle(self, "Pi&n the Stack", document.pin.set, "Ctrl+P", icon="pin")
        self.pin.setToolTip("Pin the stack, so that it stays on for the next images")
        self.remove_all = add_action(self, "Remove &All Steps", editor.clear, "Ctrl+Backspace")
        editor.changed.connect(self._enable)
        editor.history.changed.connect(self._enable)
        document.pin.changed.connect(self._enable)
        self.aboutToShow.connect(self._name_history)
        self.aboutToHide.connect(self._name)
        self._enable()

    def _enable(self) -> None:
        editor = self._document.editor
        if not editor.dragging:
            self.undo.setEnabled(editor.history.undo_label is not None)
            self.redo.setEnabled(editor.history.redo_label is not None)
            self.remove_all.setEnabled(bool(editor.edit))
            self.pin.setChecked(self._document.pin.is_on)

    def _name_history(self) -> None:
        history = self._document.editor.history
        self._name(history.undo_label, history.redo_label)

    def _name(self, undone: str | None = None, redone: str | None = None) -> None:
        self.undo.setText(f"&Undo {menu_text(undone or '')}".strip())
        self.redo.setText(f"&Redo {menu_text(redone or '')}".strip())

    def _offer(self, pixels: Array) -> None:
        QGuiApplication.clipboard().setImage(exchange.as_qimage(pixels))
        self._document.say("Copied the result, in 8-bit sRGB.", "clipboard")

    def _copy_command(self) -> None:
        document, frame = self._document, None
        if document.image and document.path and document.image._metadata.frame_count > 1:
            is_whole = self._session.playback.is_playing or document.image._metadata.is_video
            frame = None if is_whole else document.image._metadata.frame
        layer = FileMetadata.of(document.image._metadata).layer if document.image else None
        command = apply_command(document.editor.edit, document.path, frame, layer)
        QGuiApplication.clipboard().setText(command)
        self._document.say("Copied the culens apply command for this stack.", "clipboard")

    def _paste(self) -> None:
        exchange.take(QGuiApplication.clipboard().mimeData() or QMimeData(), self._session)
