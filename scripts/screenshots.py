"""Shoots the window on the sample image at 1280×720, at scale 1 (docs/window.jpg) and at scale 2.

It needs a display of at least 2560×1440, and leaves the user's own settings and edits alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer

from culens.assets import SAMPLE
from culens.document.session import Session
from culens.stack import parse_step
from culens.ui.application import application
from culens.ui.canvas.look import Comparison
from culens.ui.window import Window

_STACK = (
    "local_contrast:detail=0.6,shadows=0.3,highlights=-0.15",
    "hue_saturation:vibrance=0.3",
    "unsharp_mask:sigma=1.2,amount=0.8",
)


def take(path: Path) -> None:
    application()
    session = Session("auto", tuple(map(parse_step, _STACK)))
    session.browser.open_alone(SAMPLE)
    window = Window(session)
    window.setGeometry(0, 0, 1280, 720)
    window.docks.scopes.show()
    window.show()
    window.resizeDocks([window.docks.scopes], [170], Qt.Orientation.Vertical)
    window.canvas.set_look(comparison=Comparison.SPLIT, split=0.42)

    def settle() -> None:
        loop = QEventLoop()
        while True:
            QTimer.singleShot(300, loop.quit)
            loop.exec()
            if window.is_idle:
                return

    settle()
    session.document.pin.set(False)
    window.stack.column.cards[1].toggle_fold()
    # The times shown are those of a slider's move, not of a first frame.
    window.canvas.pipeline.wait_until_prepared()
    for detail in (0.65, 0.7):
        session.document.editor.set_values(0, detail=detail)
        settle()
    for message in list(window.stage.banner.messages):
        window.stage.banner.dismiss(message)
    settle()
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
    for name, scale in (("window", "1"), ("window@2x", "2")):
        with tempfile.TemporaryDirectory() as home:
            private = {"XDG_DATA_HOME": home, "XDG_CONFIG_HOME": home, "QT_SCALE_FACTOR": scale}
            command = [sys.executable, *sys.argv, "--only", name]
            subprocess.run(command, env=os.environ | private, check=True)


if __name__ == "__main__":
    main()
