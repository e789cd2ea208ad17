"""The `culens` command."""

import os
import sys

from culens.cli.viewer import view
from culens.errors import CulensError, UsageError

COMMAND_NAMES = ("apply", "compare", "info", "filters", "doctor")


def main() -> None:
    words = sys.argv[1:]
    try:
        if _are_paths(words):
            # A file manager passes only paths, and typer takes longer to load than a photograph.
            view(words)
        else:
            from culens.cli.commands import commands

            commands(prog_name="culens")
    except CulensError as error:
        print(f"culens: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _are_paths(words: list[str]) -> bool:
    # On Windows it is the parser that expands wildcards.
    needs_parser = any(word.startswith("-") or "*" in word or "?" in word for word in words)
    is_command = bool(words) and words[0] in COMMAND_NAMES
    return not (needs_parser or is_command or "_CULENS_COMPLETE" in os.environ)
