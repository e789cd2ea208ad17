"""Standard streams that are closed, full or broken, made into one sentence for every command."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from culens.model.errors import FileError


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
                raise FileError(f"cannot write to standard output: {reason_of(error)}") from None


def reason_of(error: OSError) -> str:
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
