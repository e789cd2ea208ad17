"""The File menu."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from culens.assets import SAMPLE
from culens.session.session import Session
from culens.ui.file_dialogs import IMAGE_FILES, Mode, choose, folder_near
from culens.ui.library.library import Library
from culens.ui.settings import Settings
from culens.ui.text import menu_text
from culens.ui.widgets import Key, add_action


class FileMenu(QMenu):
    def __init__(
        self, window: QWidget, session: Session, settings: Settings, library: Library
    ) -> None:
        super().__init__("&File", window)
        self._window, self._session, self._settings = window, session, settings
        self._selected = library.selected
        open_files = partial(self._choose, "Open", Mode.ExistingFiles, IMAGE_FILES)
        self.open = add_action(self, "&Open…", open_files, "Ctrl+O", Key.Open, icon="open")
        open_folder = partial(self._choose, "Open Folder", Mode.Directory)
        add_action(self, "Open &Folder…", open_folder, "Ctrl+Shift+O")
        self.recent = self.addMenu("Open &Recent")
        self.recent.aboutToShow.connect(self._list_recent)
        self.addSeparator()
        self.save_as = add_action(
            self, "&Save As…", self._save_as, "Ctrl+S", "Ctrl+Shift+S", "Ctrl+E", icon="save"
        )
        self.export_film = add_action(self, "Export &Video…", self._export_film, "Ctrl+Alt+E")
        session.playback.changed.connect(self._enable)
        self.export_folder = add_action(
            self, "&Export Folder…", self._export, "Ctrl+Shift+E", icon="export"
        )
        self.export_folder.setIconText("Export")
        self.addSeparator()
        add_action(self, "&Quit", window.close, "Ctrl+Q", "Ctrl+W", Key.Quit)
        session.browser.opened.connect(self._remember)
        session.browser.changed.connect(self._enable)
        session.exporter.progressed.connect(lambda done, total: self._enable())
        self._enable()

    def _enable(self) -> None:
        session = self._session
        self.save_as.setEnabled(session.document.image is not None)
        is_busy = session.exporter.is_busy
        self.export_film.setEnabled(bool(session.playback.times) and not is_busy)
        self.export_folder.setEnabled(bool(session.browser.playlist.paths) and not is_busy)

    def _choose(self, title: str, mode: Mode, kinds: str = "") -> None:
        browser = self._session.browser
        paths = [self._session.document.path, *self._settings.recent_files()]
        start = folder_near(next((path for path in paths if path not in (None, SAMPLE)), None))
        choose(self._window, title, start, mode, lambda *to: browser.open([*to]), kinds)

    def _remember(self, path: Path) -> None:
        if path != SAMPLE:
            self._settings.set_recent_files([path, *self._settings.recent_files()])

    def _list_recent(self) -> None:
        browser, menu = self._session.browser, self.recent
        menu.clear()
        paths = self._settings.recent_files()
        for path in paths:
            text = f"{menu_text(path.name)}\t{menu_text(path.parent.name)}"
            add_action(menu, text, partial(browser.open, [path]))
        menu.addSeparator()
        add_action(menu, "The &Sample Image", partial(browser.open_alone, SAMPLE))
        forget = partial(self._settings.set_recent_files, [])
        add_action(menu, "&Clear This List", forget).setEnabled(bool(paths))

    def _save_as(self) -> None:
        from culens.ui.export.form import SaveDialog

        SaveDialog(self._window, self._session, self._settings).open()

    def _export_film(self) -> None:
        from culens.ui.export.film import FilmDialog

        FilmDialog(self._window, self._session).open()

    def _export(self) -> None:
        from culens.ui.export.folder import FolderDialog

        FolderDialog(self._window, self._session, self._settings, self._selected()).open()
