"""The open image and its edit."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from culens.edit.edit import NO_EDIT, Edit
from culens.engine.native import traits_of
from culens.engine.plan import result_traits
from culens.files.metadata.record import MERGE, RAW, FileMetadata
from culens.filters.framework.traits import Traits
from culens.library.edits import Saved
from culens.library.pictures import Picture
from culens.model.errors import CulensError
from culens.model.image import Image
from culens.render.sources import Source
from culens.session.edit_keeper import EditKeeper
from culens.session.editor import Editor, Pin
from culens.session.events import Event, Notifier
from culens.session.tasks import Tasks


class Document(Notifier):
    """Use it from one thread. Files are read and written in the background, by `tasks`."""

    def __init__(self, edit: Edit = NO_EDIT) -> None:
        """A given edit starts pinned."""
        super().__init__()
        self.image_changed: Event[[]] = Event()
        self.opened: Event[[]] = Event()  # the image is of another picture
        self.renamed: Event[[Path]] = Event()  # `path` and `title` have changed from this path
        self.tasks = Tasks()
        self.editor = Editor(self, edit)
        self.pin = Pin(self.editor, self)
        self.edits = EditKeeper(self.editor, self.pin, self.tasks, self)
        self.source: Source | None = None
        self.time = 0  # the index of the source's frame that is shown
        self.image: Image | None = None  # that frame
        self.path: Path | None = None
        self.title = ""
        self.opened_count = 0  # tells another picture from another frame of the same one
        self.is_neighbour = False  # whether it was reached by stepping from the last one
        self.edits.moved.connect(self._follow_file)

    @property
    def metadata(self) -> FileMetadata:
        """Of the frame that is shown."""
        return FileMetadata.of(self.image._metadata) if self.image else FileMetadata()

    @property
    def is_raw_file(self) -> bool:
        return bool(self.path) and self.metadata.file_format == RAW

    @property
    def has_source_settings(self) -> bool:
        return bool(self.path) and self.metadata.file_format in (RAW, MERGE)

    @property
    def is_preview(self) -> bool:
        """Whether the image is a raw file's embedded one, to which the stack does not apply."""
        metadata = self.image and self.image._metadata
        return isinstance(metadata, FileMetadata) and metadata.raw == "preview"

    @property
    def pinned(self) -> Edit:
        """What the next image will show in place of its own edit."""
        return self.editor.edit if self.pin.is_on or self.image is None else NO_EDIT

    def show(
        self,
        source: Source,
        title: str,
        picture: Picture | None = None,
        saved: Saved | None = None,
        is_neighbour: bool = False,
    ) -> None:
        """Turns to another image, which need not have a file. Its first frame must be at hand."""
        self.editor.end_drag()
        pinned = self.pinned
        self.source, self.time, self.image = source, 0, source.frame(0)
        self._tell_time(self.image)
        self.title, self.path = title, picture.path if picture else None
        self.opened_count, self.is_neighbour = self.opened_count + 1, is_neighbour
        self.edits.turn_to(picture, saved, pinned)
        # All is set by now, so listeners may hear of the two in any order.
        self.image_changed.emit()
        self.editor.changed.emit()
        self.editor.report_placeholders()
        self.opened.emit()

    def show_version(self, saved: Saved, version: str) -> None:
        """Turns to another edit of the same picture."""
        self.editor.end_drag()
        if shown := self.edits.shown:
            self.edits.turn_to(shown.picture, saved, NO_EDIT, version)
            self.editor.changed.emit()
            self.editor.report_placeholders()

    def seek(self, source: Source, time: int) -> None:
        """Shows another frame, and keeps the stack. `source` differs if the file was reloaded."""
        self.source, self.time, self.image = source, time, source.frame(time)
        self._tell_time(self.image)
        self.image_changed.emit()

    def entering_traits(self) -> Iterator[Traits]:
        """The traits of each step's input and then of the result, as far as the steps can run."""
        if self.image is None:
            return
        yield (traits := traits_of(self.image))
        with contextlib.suppress(CulensError):
            for step in self.editor.stack:
                yield (traits := result_traits((step,), traits))

    def close(self) -> None:
        """Returns when all edits and exports are on the disk."""
        self.editor.changed.disconnect_all()
        self.editor.end_drag()
        self.tasks.close()

    def _tell_time(self, frame: Image) -> None:
        self.editor.time = frame._metadata.time if frame._metadata.is_in_film else None

    def _follow_file(self, old: Path, new: Path) -> None:
        self.path, self.title = new, new.name
        self.renamed.emit(old)
