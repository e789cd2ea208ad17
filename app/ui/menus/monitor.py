"""The choice of the monitor's colour profile."""

from pathlib import Path

from PySide6.QtWidgets import QMenu, QWidget

from culens.files import profiles
from culens.model.errors import FileError
from culens.session.document import Document
from culens.ui.actions import add_toggle
from culens.ui.canvas.widget import Canvas
from culens.ui.file_dialogs import Mode, choose
from culens.ui.settings import Settings
from culens.ui.text import menu_text

_KEY = "monitor_profile"
_MOST_BYTES = 32 * 2**20


class MonitorMenu(QMenu):
    def __init__(
        self, window: QWidget, document: Document, canvas: Canvas, settings: Settings
    ) -> None:
        super().__init__("&Monitor Profile", window)
        self._window, self._document = window, document
        self._canvas, self._settings = canvas, settings
        self._path: Path | None = None
        self._srgb = add_toggle(self, "&sRGB", lambda is_on: self._use(None, None))
        self._file = add_toggle(self, "", lambda is_on: self._choose())
        self.aboutToShow.connect(self._mark)
        if name := settings.text(_KEY):
            self._load([Path(name)])

    def _mark(self) -> None:
        self._srgb.setChecked(self._path is None)
        self._file.setChecked(self._path is not None)
        self._file.setText(f"{menu_text(self._path.name)}…" if self._path else "From a &File…")

    def _choose(self) -> None:
        start, kinds = self._path or Path.home(), "ICC profiles (*.icc *.icm *.ICC *.ICM)"
        choose(self._window, "Monitor Profile", start, Mode.ExistingFile, self._load, kinds)

    def _load(self, paths: list[Path]) -> None:
        self._document.tasks.run(
            "open",
            lambda: _read_profile(paths[0]),
            lambda profile: self._use(paths[0], profile),
            lambda message: self._document.complain(
                f"{message}. Choose another under View > Monitor Profile.", "monitor"
            ),
        )

    def _use(self, path: Path | None, profile: bytes | None) -> None:
        self._path = path
        self._settings.set_text(_KEY, str(path or ""))
        self._document.settled.emit("monitor")
        self._canvas.set_monitor_profile(profile)


def _read_profile(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            profile = file.read(_MOST_BYTES)
    except OSError as error:
        raise FileError(f"cannot read the monitor profile {path}: {error.strerror}") from None
    if profiles.mode_of(profile) != "RGB":
        raise FileError(f"{path.name} is not an ICC profile for an RGB monitor")
    return profile
