"""The `culens` command."""

import glob
import os
import sys
from itertools import pairwise

from culens.cli.streams import checked_output, standard_streams
from culens.cli.viewer import view
from culens.model.errors import CulensError, UsageError

COMMAND_NAMES = ("apply", "compare", "info", "filters", "doctor")
_TAKE_TEXT = ("-f", "--filter", "--name", "--layer", "--require")


def main() -> None:
    words = expanded(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    with standard_streams():
        try:
            with checked_output():
                _run(words)
        except (CulensError, OSError) as error:
            print(f"culens: {error}", file=sys.stderr)
            sys.exit(2 if isinstance(error, UsageError) else 1)


def _run(words: list[str]) -> None:
    has_options = any(word.startswith("-") for word in words)
    is_command = bool(words) and words[0] in COMMAND_NAMES
    if not (has_options or is_command or "_CULENS_COMPLETE" in os.environ):
        # A file manager passes only paths, and typer takes longer to load than a photograph.
        view(words)
    else:
        from culens.cli.commands import commands

        commands(words, "culens", windows_expand_args=False)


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
