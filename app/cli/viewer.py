"""`culens` without a command: the viewer."""

import gc
import signal
from collections.abc import Sequence
from pathlib import Path

from culens.assets import SAMPLE
from culens.edit.edit import NO_EDIT, Edit
from culens.engine import heap
from culens.engine.choice import start_engine


def view(
    names: Sequence[str],
    edit: Edit = NO_EDIT,
    engine: str = "auto",
    reference: Path | None = None,
    camera: int | None = None,
    port: int | None = None,
) -> None:
    """Returns when the window has closed."""
    from culens.session.session import Session

    heap.keep_little()
    # Starting makes many lasting objects and little garbage, so collecting only costs time.
    gc.disable()
    session = Session(engine, edit)
    try:
        started = start_engine(engine)
        if camera is not None:
            session.camera.open(camera)
        elif names:
            session.browser.open([Path(name) for name in names])
        elif port is None:
            session.browser.open_alone(SAMPLE)
        if port is not None:
            from culens.session.listener import Listener

            listener = Listener(session, port)
            print(f"Listening on port {listener.port}", flush=True)

        # The file decodes and CUDA starts while Qt loads.
        from culens.ui.application import application

        running = application()
        from culens.ui.window import Window

        if engine == "cuda":
            started.result()
        gc.freeze()  # before the canvas, which starts collecting
        window = Window(session)
        if port is not None:
            from culens.ui.listener_bar import ListenerBar

            ListenerBar(window, listener)
        if reference:
            window.compare_with(reference)
        window.show()
        gc.freeze()
        # Qt's loop keeps Python from seeing Ctrl+C. Edits are saved as they are made.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        running.exec()
    finally:
        session.close()
