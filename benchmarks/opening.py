"""From choosing a 20 MP JPEG that has not been read ahead until it is on the screen."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from OpenGL import GL

import culens
from benchmarks.common import Row, noisy_photograph, parser_for, print_table, save
from benchmarks.dragging import longest_stall, run_until
from culens.assets import SAMPLE
from culens.engine import heap
from culens.ui.application import application
from tests.support.window import User

_SIZE = 5472, 3648
_COUNT = 12


def opening(user: User, path: Path) -> tuple[float, float, bool]:
    """Milliseconds until OpenGL has drawn the first picture and the exact one."""

    def drawn(is_exact: bool) -> float:
        def is_there() -> bool:
            image = user.canvas.pipeline.image
            is_own = image._metadata.origin.path == path
            return is_own and not (is_exact and image._metadata.is_draft)

        run_until(is_there)
        user.canvas.makeCurrent()
        GL.glFinish()
        return (time.perf_counter() - start) * 1000

    start = time.perf_counter()
    user.session.browser.open_alone(path)
    first, is_draft = drawn(False), user.canvas.pipeline.image._metadata.is_draft
    return first, drawn(True), is_draft


def measure(photo: Path, folder: Path) -> Row:
    culens.write(file := folder / "photo.jpg", noisy_photograph(photo, _SIZE), quality=92)
    user, times = User(SAMPLE, engine="cuda", size=(1920, 1080)), []
    # The card's decoder starts once the first picture is shown.
    end = time.monotonic() + 1
    stall = longest_stall(lambda: time.monotonic() > end and user.window.is_idle)
    for number in range(_COUNT):
        (path := folder / f"{number}.jpg").hardlink_to(file)
        times.append(opening(user, path))
        end = time.monotonic() + 0.3
        run_until(lambda end=end: time.monotonic() > end and user.window.is_idle)
    is_exact = np.array_equal(user.pixels()[..., :3], culens.read(path).pixels)
    user.leave()
    first, exact, drafts = zip(*times, strict=True)
    return {
        "MB": file.stat().st_size / 1e6,
        "drafts": sum(drafts),
        "first file": first[0],
        "on screen, median": statistics.median(first[1:]),
        "longest": max(first[1:]),
        "exact, median": statistics.median(exact[1:]),
        "ends exact": is_exact,
        "stall while the decoder starts": stall * 1000,
    }


def main() -> None:
    options = parser_for(__doc__).parse_args()
    heap.keep_little()  # as the command does
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(XDG_DATA_HOME=home, XDG_CONFIG_HOME=home)
        application()
        row = measure(options.photo, Path(home))
    print_table([row])
    save(options.output, "opening", row)


if __name__ == "__main__":
    main()
