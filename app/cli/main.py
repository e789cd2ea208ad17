"""The `culens` command."""

import gc
import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from culens.engine.cuda.starting import start_in_background
from culens.model.errors import CulensError, UsageError

COMMAND_NAMES = ("apply", "merge", "compare", "info", "filters", "models", "doctor")
_TAKE_TEXT = ("-f", "--filter", "--name", "--layer", "--require")
_NEED_NO_CARD = {"info", "filters", "models", "cpu", "--engine=cpu", "--help", "--version"}
_NEED_NO_CARD |= {"--install-completion", "--show-completion"}


def main() -> None:
    words = expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    is_completing = "_CULENS_COMPLETE" in os.environ
    if not is_completing and _NEED_NO_CARD.isdisjoint(words):
        start_in_background()
    # NumPy and OpenCV would each start a thread a core, for matrices that are all small here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with _loading():
        from culens.cli.streams import checked_output, standard_streams
    with standard_streams():
        try:
            with checked_output():
                _run(words, is_completing)
        except (CulensError, OSError) as error:
            print(f"culens: {error}", file=sys.stderr)
            sys.exit(2 if isinstance(error, UsageError) else 1)


def _run(words: list[str], is_completing: bool) -> None:
    """Typer takes longer to load than a photograph, so the plainest commands do without it."""
    options = [word for word in words if word.startswith("-")]
    names = [word for word in words if word not in options]
    if not (is_completing or options or (words and words[0] in COMMAND_NAMES)):
        with _loading():
            from culens.cli.viewer import view
        view(words)
    elif words[:1] == ["info"] and len(names) == 2 and options in ([], ["--json"]):
        with _loading():
            from culens.cli.info import describe
        describe(names[1], as_json=bool(options))
        sys.exit(0)
    else:
        if words[:1] in (["apply"], ["merge"]) and "--skip-existing" not in words:
            _read_inputs(words, range(1, 2) if words[0] == "apply" else range(2, 11))
        with _loading():
            from culens.cli.commands import commands
        commands(words, "culens", windows_expand_args=False)


def _read_inputs(words: list[str], counts: range) -> None:
    """So many decode while the rest is imported. A wrong guess costs only time."""
    from culens.files.reading import SUFFIXES
    from culens.files.video_kinds import VIDEO_SUFFIXES
    from culens.render.reading import read_ahead

    outputs = "-o", "--output"
    paths = [Path(word) for before, word in pairwise(words) if before not in outputs]
    named = [path for path in paths if path.suffix.lower() in SUFFIXES | VIDEO_SUFFIXES]
    if len(files := [*filter(os.path.isfile, named)]) in counts:
        for file in files:
            read_ahead(file)


@contextmanager
def _loading() -> Iterator[None]:
    """Importing makes many lasting objects and little garbage, so collecting only costs time."""
    collects = gc.isenabled()
    gc.disable()
    yield
    gc.freeze()
    if collects:
        gc.enable()


def expanded(words: list[str]) -> list[str]:
    """Windows' shells leave `*`, `?` and `~` to the program. Brackets are part of a name there."""
    found = []
    for before, word in pairwise(["", *words]):
        if before not in _TAKE_TEXT and not word.startswith("-"):
            word = os.path.expanduser(word)  # noqa: PTH111, which would drop a final slash
            pattern = word.replace("[", "[[]") if {"*", "?"} & {*word} else ""
            if names := glob.glob(pattern, recursive=True):  # noqa: PTH207
                found += sorted(names)
                continue
        found.append(word)
    return found
