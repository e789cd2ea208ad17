"""Runs the examples of one page of the manual, in order: manual.py PAGE [gpu]

Python blocks share their names. In a console block each `$` line is run, and must print the lines
under it, where `...` stands for anything; with none under it, it must succeed. A comment on the
line before a block marks it: `needs: gpu`, `needs: reader` (an excerpt, only compiled) or
`file: NAME` (saved under that name).
"""

import doctest
import re
import subprocess
import sys
import textwrap
from pathlib import Path

_BLOCK = re.compile(r"^(?: *<!-- (.+) -->\n)? *```(\w*)\n((?s:.*?))^ *```$", re.MULTILINE)
# Said only on machines without a card.
_FALLBACK = re.compile(r"^(culens: )?Using the CPU engine.*\n", re.MULTILINE)


def run_page(page, *, gpu):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in _BLOCK.finditer(text):
        mark, language, body = block[1] or "", block[2], textwrap.dedent(block[3])
        runs = mark != "needs: reader" and (gpu or mark != "needs: gpu")
        if mark.startswith("file: "):
            path = Path(mark.removeprefix("file: ")).expanduser()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(body, "utf-8")
        elif language == "python":
            # Padded, so that a traceback names the page's line.
            code = compile("\n" * text.count("\n", 0, block.start(3)) + body, page, "exec")
            if runs:
                exec(code, names)
        elif language == "console" and runs:
            for entry in re.split(r"^\$ ", body.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                _run_command(*entry.split("\n", 1))


def _run_command(command, shown):
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    done = subprocess.run(["bash", "-o", "pipefail", "-c", command], **output)
    printed = _FALLBACK.sub("", done.stdout)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    matches = doctest.OutputChecker().check_output(shown, printed, flags)
    if "Traceback" in printed or not (matches if shown.strip() else done.returncode == 0):
        sys.exit(f"$ {command}\nended with {done.returncode} and printed:\n{printed}")


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), gpu="gpu" in sys.argv[2:])
