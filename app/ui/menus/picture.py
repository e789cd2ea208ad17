"""The Picture menu: marking, carrying edits over and deleting, for the selected pictures."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFile, Qt
from PySide6.QtWidgets import QCheckBox, QListWidget, QListWidgetItem, QMenu, QWidget

from culens.edit.edit import NO_EDIT, Edit
from culens.edit.sharing import name_of
from culens.files.marks import COLOURS
from culens.library.presets import label_of
from culens.model.errors import FileError
from culens.session.presets import Choice, usually_pasted
from culens.session.session import Session
from culens.ui.canvas.widget import Canvas
from culens.ui.library.dialogs import KeywordsDialog, ask_for_new_version
from culens.ui.library.library import Library
from culens.ui.library.pictures import rating_text
from culens.ui.text import label, plural, printable
from culens.ui.widgets import Dialog, add_action, named

_STATES = Qt.CheckState.Unchecked, Qt.CheckState.Checked


class PictureMenu(QMenu):
    def __init__(self, window: QWidget, session: Session, library: Library, canvas: Canvas) -> None:
        super().__init__("P&icture", window)
        self._window, self._session, self._library, self._canvas = window, session, library, canvas
        self._culling = culling = session.culling
        stars = {count: f"&{count} {plural('Star', count)}" for count in range(1, 6)}
        names = {0: "&No Rating", **stars, -1: "&Reject"}
        self._for_files = [
            add_action(self, name, partial(self._rate, rating), "X" if rating < 0 else str(rating))
            for rating, name in names.items()
        ]
        self.addSeparator()
        labels = self.addMenu("Colour &Label")
        for colour, key in zip((*COLOURS, ""), "6789  ", strict=True):
            call = partial(self._label, colour)
            self._for_files.append(add_action(labels, f"&{colour or 'None'}", call, *key.split()))
        self._for_files.append(add_action(self, "&Keywords…", self._ask_for_keywords, "Ctrl+Alt+K"))
        self.addSeparator()
        self.addAction(library.surveying)
        new_version = partial(ask_for_new_version, window, session, library.show_picture)
        self._for_files.append(add_action(self, "New Versi&on…", new_version, "Ctrl+N"))
        self._for_files.append(add_action(self, "&Merge…", self._merge, "Ctrl+M"))
        self.addSeparator()
        add_action(self, "&Copy the Edit", lambda: culling.copy(library.current()), "Ctrl+Alt+C")
        self._pasting = [
            add_action(
                self, "&Paste the Edit", lambda: culling.paste(library.selected()), "Ctrl+Alt+V"
            ),
            add_action(self, "Paste &Steps…", self._choose_steps, "Ctrl+Shift+V"),
        ]
        self.addSeparator()
        self._switch = add_action(self, "Raw or &JPEG", session.shoot.switch_file, "Ctrl+J")
        delete = self._trash = add_action(self, "Move to the &Trash", self._delete, "Del")
        self._for_files.append(delete)
        # In a control the key means something else, and must not cost a picture.
        delete.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        canvas.addAction(delete)
        for action in self._for_files:
            action.setAutoRepeat(False)
        session.browser.changed.connect(self._enable)
        session.shoot.changed.connect(self._enable)
        culling.changed.connect(self._enable)
        session.versions.changed.connect(self._enable)
        library.menu_wanted.connect(self.popup)
        self._enable()

    def _enable(self) -> None:
        for action in self._for_files:
            action.setEnabled(self._library.current() is not None)
        self._switch.setEnabled(self._library.current() in self._session.shoot.companions)
        self._trash.setText(
            "Remove &the Version" if self._library.version() else "Move to the &Trash"
        )
        for action in self._pasting:
            action.setEnabled(self._culling.copied is not None)

    def _rate(self, rating: int) -> None:
        if version := self._library.version():
            self._session.versions.rate(version, rating)
        else:
            self._culling.rate(self._library.selected(), rating)
        self._confirm(rating_text(rating) or "No rating")

    def _label(self, colour: str) -> None:
        """A colour that they all have is taken away."""
        paths = self._library.selected()
        known = map(self._session.shoot.facts, paths)
        colour = "" if all(each and colour in each.marks.labels for each in known) else colour
        self._culling.label(paths, colour)
        self._confirm(colour or "No label")

    def _confirm(self, text: str) -> None:
        if self._window.isFullScreen():  # nothing else shows it there
            self._session.document.say(text, "culling")

    def _ask_for_keywords(self) -> None:
        KeywordsDialog(self._window, self._session, self._library.selected()).open()

    def _merge(self) -> None:
        from culens.ui.library.merge_dialog import ask_to_merge

        library = self._library
        ask_to_merge(self._window, self._session, library.selected(), library.show_picture)

    def _delete(self) -> None:
        if self._canvas.tool:
            return
        if version := self._library.version():
            self._session.versions.remove(version)
        else:
            self._culling.delete(self._library.selected(), SystemTrash())

    def _choose_steps(self) -> None:
        paste = partial(self._culling.paste, self._library.selected())
        StepsDialog(self._window, self._culling.copied or NO_EDIT, paste).open()


class StepsDialog(Dialog):
    """Asks which steps of a copied edit to paste."""

    def __init__(self, parent: QWidget, copied: Edit, paste: Callable[[Choice], object]) -> None:
        super().__init__(parent, "Paste Steps")
        self.steps, usual = named(QListWidget(), "Steps"), usually_pasted(copied.steps)
        for index, step in enumerate(copied.steps):
            area = printable(name_of(step)) or "masked"
            text = printable(label_of(step)) + (f", {area}" if step.mask else "")
            QListWidgetItem(text, self.steps).setCheckState(_STATES[index in usual])
        self.source = QCheckBox("The raw file's settings, with its white balance", self)
        self.source.setChecked(True)
        self.source.setVisible(bool(copied.source))
        self.accepted.connect(lambda: paste(Choice(self._chosen(), self.source.isChecked())))
        note = label("Each replaces the steps of the same filter. The others stay.", dim=True)
        self.lay_out(note, self.source, self.steps, verb="Paste", agreed=self.accept)

    def _chosen(self) -> list[int]:
        rows = range(self.steps.count())
        return [at for at in rows if self.steps.item(at).checkState() == Qt.CheckState.Checked]


class SystemTrash:
    def put(self, path: Path) -> Path:
        if printable(path) != str(path):
            raise FileError(f"cannot move {path} to the trash: its name is not valid Unicode")
        if not (file := QFile(str(path))).moveToTrash():
            raise FileError(f"cannot move {path} to the trash: {file.errorString()}")
        return Path(file.fileName())

    def take_back(self, trashed: Path, path: Path) -> None:
        if os.path.lexists(path):
            raise FileError(
                f"{path.name} stays in the trash, because another file has its name now"
            )
        try:
            trashed.rename(path)
            # The desktop's record of it, by freedesktop.org's specification.
            (trashed.parent.with_name("info") / f"{trashed.name}.trashinfo").unlink(missing_ok=True)
        except OSError as error:
            raise FileError(
                f"cannot bring {path.name} back from the trash: {error.strerror}"
            ) from None
