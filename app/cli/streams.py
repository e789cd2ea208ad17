"""The standard streams: one sentence where they fail, and `-` in place of a file."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from culens.files.atomic import cannot_write
from culens.files.formats import FORMATS, PNG
from culens.files.video_kinds import is_video
from culens.model.errors import CulensError, FileError, UsageError
from culens.render.reading import read_undeveloped

if TYPE_CHECKING:
    from culens.files.merge_recipes import Recipe

DASH = "-"
_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))


class _Output:
    """An OSError would not do: typer and rich take a broken pipe for a reason to end silently."""

    def __init__(self, stream: Any, is_needed: bool) -> None:
        self._stream, self._is_needed = stream, is_needed

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> "_Output":
        return _Output(self._stream.buffer, self._is_needed)

    def write(self, content: str | bytes) -> Any:
        return self._checked(self._stream.write, content)

    def flush(self) -> None:
        self._checked(self._stream.flush)

    def _checked(self, call: Callable[..., Any], *arguments: object) -> Any:
        try:
            return call(*arguments)
        except OSError as error:
            if self._is_needed:
                raise FileError(f"cannot write to standard output: {_reason_of(error)}") from None


def _reason_of(error: OSError) -> str:
    return "it is closed" if error.errno == errno.EBADF else error.strerror or str(error)


@contextmanager
def checked_output() -> Iterator[None]:
    """Within it, output that fails raises FileError."""
    with redirect_stdout(_Output(sys.stdout, is_needed=True)) as output:
        try:
            yield
        finally:
            output.flush()


@contextmanager
def standard_streams() -> Iterator[None]:
    """Within it all three are open, and messages that cannot be written stop nothing."""
    # A closed one's number would go to the next file that is opened. In the wrong direction, the
    # null device holds that number and fails as the closed stream would.
    for name, flags in ("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY):
        if getattr(sys, name) is None:
            mode, number = "r" if name == "stdin" else "w", os.open(os.devnull, flags)
            setattr(sys, name, os.fdopen(number, mode, encoding="utf-8", errors="replace"))
    try:
        with redirect_stderr(_Output(sys.stderr, is_needed=False)):
            yield
    finally:
        for stream in sys.stdout, sys.stderr:
            try:
                stream.flush()
            except OSError:  # Python would try again as it ends, and complain
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Streams:
    """Standard input and output as files, since decoders seek and an export is written whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: dict[Path, str] = {}

    def inputs(self, *names: "str | Recipe") -> list[Path]:
        if names.count(DASH) > 1:
            raise UsageError("standard input holds one picture, so give - once")
        return [*map(self._input, names)]

    def _input(self, name: "str | Recipe") -> Path:
        if isinstance(name, str):
            return self._take_input() if name == DASH else Path(name)
        from culens.files.merge_recipes import name_for, write_recipe

        self._names[path := name_for(name, self._folder)] = "the merge"
        write_recipe(path, name)
        return path

    def _take_input(self) -> Path:
        """Named stdin, with the suffix of its format."""
        if sys.stdin.isatty():
            raise UsageError("- reads a picture from standard input, but that is a terminal")
        path = self._folder / "stdin"
        self._names[path] = "standard input"
        try:
            with path.open("wb") as file:
                file.writelines(iter(_read_input, b""))
        except OSError as error:
            raise cannot_write(path, error) from None
        try:
            name = read_undeveloped(path)._metadata.file_format
        except FileError:  # the command reads it again, and reports that
            return path
        own = next((each for each in FORMATS if each.name == name), PNG)
        path = path.rename(path.with_suffix(".mp4" if is_video(path) else own.suffixes[0]))
        self._names = {path: "standard input"} | self._names
        return path

    def output_for(self, suffix: str) -> Path:
        if sys.stdout.isatty():
            raise UsageError("-o - writes a picture to standard output, but that is a terminal")
        path = self._folder / f"stdout{suffix}"
        self._names[path] = "standard output"
        return path

    def give_if_output(self, path: Path) -> None:
        if path in self._names:
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()

    def name_of(self, path: Path) -> str:
        return DASH if path in self._names else str(path)

    def plain(self, message: str) -> str:
        """Without the names of the temporary files."""
        for path, name in self._names.items():
            kept = f"cannot keep {name} in the temporary folder {self._folder.parent}"
            if message.startswith(f"cannot write {path}: ") and message.endswith(_NO_ROOM):
                message = message.replace(f"cannot write {path}", kept)
            message = message.replace(str(path), name).replace(f"{path.name}:", f"{name}:")
        return message


def _read_input() -> bytes:
    try:
        return sys.stdin.buffer.read(2**20)
    except OSError as error:
        raise FileError(f"cannot read standard input: {_reason_of(error)}") from None


@contextmanager
def streams_for(*names: "str | Recipe") -> Iterator[Streams]:
    is_needed = any(name == DASH or not isinstance(name, str) for name in names)
    try:
        held = tempfile.TemporaryDirectory(prefix="culens-") if is_needed else nullcontext("")
    except OSError as error:
        raise FileError(f"cannot make a temporary folder for -: {error.strerror}") from None
    with held as folder:
        streams = Streams(Path(folder))
        try:
            yield streams
        except CulensError as error:
            error.args = (streams.plain(str(error)),)
            raise
