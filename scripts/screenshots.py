"""Shoots the manual's pictures of the window on the sample image, at 1280×720.

It needs a display of at least 2560×1440, and leaves the user's own settings and edits alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QPoint, Qt, QTimer
from PySide6.QtTest import QTest

import culens
from culens.assets import SAMPLE
from culens.edit.edit import Edit
from culens.edit.step import Step
from culens.filters.detail.heal import Heal
from culens.session.session import Session
from culens.ui.application import application
from culens.ui.canvas.view import Comparison
from culens.ui.stack.local.heal import HealTool
from culens.ui.stack.tools import MixerControl
from culens.ui.window import Window

_SKY = [
    {"kind": "linear", "from": [0.5, 0.2], "to": [0.5, 0.42]},
    {"kind": "range", "op": "intersect", "channel": "lightness", "stops": [0.4, 0.55, 1, 1]},
]
_STACKS = {
    "window": (
        Step("dehaze:amount=0.25"),
        Step("white_balance:temperature=7100"),
        Step("exposure:stops=0.15"),
        Step("tone:highlights=-0.55,shadows=0.5,whites=0.15,blacks=-0.2"),
        Step("local_contrast:detail=0.4"),
        Step("brightness_contrast:contrast=0.05"),
        Step("hue_saturation:vibrance=0.15"),
    ),
    "grid": (),
    "comparing": (Step("denoise:strength=0.05"),),
    "mixing": (
        Step("color_mixer:blue_lightness=-0.35,blue_saturation=0.3,orange_saturation=0.35"),
        Step("color_grade:shadows_amount=0.2,highlights_amount=0.15"),
    ),
    "masking": (
        Step("exposure:stops=-0.7", mask={"parts": _SKY}, mask_name="Sky"),
        Step("hue_saturation:vibrance=0.3", mask_name="Sky"),
    ),
    "video": (
        Step("tone", keys={"shadows": [(1.2, 0), (2.4, 0.4)]}),
        Step("vignette", keys={"opacity": [(3.6, 0), (4.8, 1)]}),
    ),
    "healing": (Step(Heal.from_values(Heal.example)),),
}


def settle(window: Window) -> None:
    loop = QEventLoop()
    while True:
        QTimer.singleShot(300, loop.quit)
        loop.exec()
        if window.is_idle:
            return


def arrange(window: Window, scene: str) -> None:
    canvas = window.canvas
    if scene == "window":
        canvas.set_look(comparison=Comparison.SPLIT, split=0.42)
        window.filmstrip.hide()
    elif scene == "comparing":
        window.compare_with(Path(os.environ["XDG_DATA_HOME"], "clean.png"))
        window.filmstrip.hide()
        canvas.show_map("absolute")
    elif scene == "grid":
        window.library.toggle.trigger()
        assert window.library.grid
        window.library.grid.widths.setValue(190)
        paths, culling = window.session.browser.playlist.paths, window.session.culling
        for rating, rated in (4, paths[1::5]), (2, paths[::7]), (-1, paths[3::6]):
            culling.rate(rated, rating)
        for colour, labelled in ("Green", paths[1::10]), ("Red", paths[4::9]):
            culling.label(labelled, colour)
        culling.copied = Edit(_STACKS["mixing"])
        culling.paste(paths[1::5])
        settle(window)
        window.session.document.settled.emit("culling")
    elif scene == "video":
        window.session.playback.set_range(20, 130)
        window.session.playback.go_to(60)
    elif scene == "mixing":
        window.stack.column.basic.set_folded(True)
        mixer = window.findChildren(MixerControl)[0]
        mixer.tabs.setCurrentIndex(1)
        mixer.button.click()
        QTest.mouseMove(canvas, canvas.to_widget((2000, 150)).toPoint())
    elif scene == "masking":
        window.stack.column.basic.toggle_fold()
        window.docks.scopes.hide()
        masking = window.stack.column.masks.cards[0].masking
        masking.rows[0].name.click()
        masking.overlay.click()
    else:
        window.stack.tools.heal.trigger()
        tool = canvas.tool
        assert isinstance(tool, HealTool)
        place = tool.position_of(complex(*tool.spots[0].centre)).toPoint()
        QTest.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=place)
        QTest.mouseMove(canvas, place + QPoint(2, 0))


def shoot_in(folder: Path) -> Path:
    sample, random = culens.read(SAMPLE).pixels, np.random.default_rng(3)
    for number in range(40):
        height, width = (750, 500) if number % 6 == 2 else (700, 1050)
        top, left = random.integers(0, (len(sample) - height, sample.shape[1] - width))
        culens.write(
            folder / f"IMG_{2401 + number}.jpg", sample[top : top + height, left : left + width]
        )
    return folder


def noisy_in(folder: Path) -> Path:
    clean = culens.apply(SAMPLE, "resize:long_edge=900").pixels
    noise = np.random.default_rng(0).normal(0, 13, clean.shape)
    culens.write(folder / "clean.png", clean)
    culens.write(folder / "noisy.png", (clean + noise).round().clip(0, 255).astype(np.uint8))
    return folder / "noisy.png"


def film_in(folder: Path) -> Path:
    sample = culens.read(SAMPLE).pixels
    pan = (sample[3 * n : 3 * n + 720, 6 * n : 6 * n + 1280] for n in range(150))
    culens.write_video(folder / "pan.mp4", pan, fps=25)
    return folder / "pan.mp4"


def take(path: Path) -> None:
    application()
    scene = path.stem.partition("@")[0]
    session = Session("auto", Edit())
    if scene == "grid":
        session.browser.open([shoot_in(Path(os.environ["XDG_DATA_HOME"]))])
    elif scene == "comparing":
        session.browser.open_alone(noisy_in(Path(os.environ["XDG_DATA_HOME"])))
    elif scene == "video":
        session.browser.open_alone(film_in(Path(os.environ["XDG_DATA_HOME"])))
    else:
        session.browser.open_alone(SAMPLE)
    window = Window(session)
    window.setGeometry(0, 0, 1280, 720)
    window.show()
    settle(window)
    session.document.editor.set_stack(_STACKS[scene], "Edit")
    for message in list(window.stage.banner.messages):
        window.stage.banner.dismiss(message)
    settle(window)
    arrange(window, scene)
    settle(window)
    settle(window)  # again, so that the last frame has reached the screen
    shot = window.screen().grabWindow(window.winId())
    if not shot.save(str(path), quality=92 if path.suffix == ".jpg" else -1):
        sys.exit(f"cannot write {path}")
    window.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--format", choices=("png", "jpg"), default="png")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        take(options.folder / f"{options.only}.{options.format}")
        return
    options.folder.mkdir(parents=True, exist_ok=True)
    # Qt reads the scale once, so each takes a process.
    for name, scale in (dict.fromkeys(_STACKS, "1") | {"window@2x": "2"}).items():
        with tempfile.TemporaryDirectory() as home:
            private = {"XDG_DATA_HOME": home, "XDG_CONFIG_HOME": home, "QT_SCALE_FACTOR": scale}
            command = [sys.executable, *sys.argv, "--only", name]
            subprocess.run(command, env=os.environ | private, check=True)


if __name__ == "__main__":
    main()
