"""Progress bars on a terminal. Rich is slow to load, so other runs do without this module."""

import sys
from collections.abc import Hashable

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID


class Bars(Progress):
    """One for so many files, and one for each film's frames."""

    def __init__(self, count: int) -> None:
        super().__init__(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._count, self._files = count, self.add_task("Filtering", total=count)
        self._films: dict[Hashable, TaskID] = {}

    def note_file(self) -> None:
        self.advance(self._files)

    def note_frame(self, film: Hashable, done: int, total: int) -> None:
        if film not in self._films:
            self._films[film] = self.add_task("Frames", total=total)
            self.update(self._files, visible=self._count > 1)
        self.update(self._films[film], completed=done, visible=done < total)
