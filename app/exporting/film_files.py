"""Which files the export of a film writes, skips and removes."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from culens.exporting import record as exports
from culens.exporting.originals import check_not_among_inputs, folders_of
from culens.files import sequences
from culens.files.atomic import cannot_write, check_target
from culens.files.folders import sequence_named
from culens.files.options import ExportOptions
from culens.files.stamps import is_same_file, stamp_of
from culens.model.errors import FileError


def check_film_targets(targets: list[Path], sources: Sequence[Path], overwrite: bool) -> None:
    for target in targets:
        check_target(target, overwrite=overwrite)
    taken = {each.resolve() for each in sources}
    for target in targets:
        if target.resolve() in taken or is_same_file(target, sources[0]):
            raise FileError(f"{target} is not replaced, because the film is read from it")


class NumberedFiles:
    """Checks all of a pattern's files before any is written. Raises FileError."""

    def __init__(
        self, pattern: Path, sources: Sequence[Path], indices: Sequence[int], options: ExportOptions
    ) -> None:
        """`sources` is one file, or one for each frame. `indices` are the frames to write."""
        try:
            pattern.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(pattern.parent, error) from error
        wanted = {sequences.name_in(pattern, n): index for n, index in enumerate(indices, 1)}
        self.due = {
            target: index
            for target, index in wanted.items()
            if not options.skip_existing
            or not exports.is_exported(target, sources[min(index, len(sources) - 1)], index)
        }
        check_film_targets([*self.due], sources, options.overwrite)
        folders = folders_of(sources)
        for target in self.due:
            check_not_among_inputs(target, folders)
        # Whatever else matches the pattern would be played as a part of the new film.
        self._stale = {each: stamp_of(each) for each in _existing(pattern) if each not in wanted}
        for file in self._stale:
            if not exports.is_export(file):
                raise FileError(
                    f"{file} is no earlier export, and would count as a frame of {pattern.name}; "
                    "choose another name or folder"
                )
            if not options.overwrite:
                raise FileError(
                    f"{file} is left from an earlier export, and would count as a frame of "
                    f"{pattern.name}; to remove it, pass --overwrite (Python: overwrite=True)"
                )
        check_film_targets([*self._stale], sources, overwrite=True)

    def remove_stale(self) -> None:
        """Once the new frames are written."""
        for file in (each for each, stamp in self._stale.items() if stamp_of(each) == stamp):
            try:
                file.unlink(missing_ok=True)
            except OSError as error:
                raise FileError(f"cannot remove {file}: {error.strerror}") from error


def _existing(pattern: Path) -> list[Path]:
    """Only those with the pattern's own padding."""
    with suppress(FileError):
        return [each for each in sequence_named(pattern) if sequences.is_name_in(pattern, each)]
    return []
