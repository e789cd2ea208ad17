"""culens in a real Jupyter kernel."""

import base64
import contextlib
import io
import os

import numpy as np
import PIL.Image
from jupyter_client.manager import start_new_kernel

from tests.support.polling import poll

START = "import culens, numpy as np; pixels = np.full((20, 30, 3), 40, np.uint8)"


@contextlib.contextmanager
def kernel(environment):
    """Gives a function that runs a cell, and returns its outputs."""
    manager, client = start_new_kernel(env=environment)

    def run(code):
        messages = []
        reply = client.execute_interactive(code, timeout=120, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        return [each["content"]["data"] for each in messages if "data" in each["content"]]

    try:
        run(START)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def level_of(outputs):
    (output,) = outputs
    pixels = np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(output["image/png"]))))
    assert pixels.shape == (20, 30, 3)
    return pixels[0, 0, 0]


def test_without_a_display_pictures_appear_in_the_notebook():
    with kernel(
        {
            key: value
            for key, value in os.environ.items()
            if "DISPLAY" not in key and "QT_" not in key
        }
    ) as run:
        assert level_of(run("culens.apply(culens.Image(pixels), 'invert')")) == 215
        assert level_of(run("handle = culens.show(pixels, 'invert')")) == 215
        assert level_of(run("handle.update(pixels + 1)")) == 214
        assert level_of(run("handle.steps = []")) == 41
        run("assert (handle.result() == 41).all()")


def test_the_window_lives_between_cells():
    with kernel(dict(os.environ)) as run:
        run("handle = culens.show(pixels, engine='cpu')")
        # Only the kernel's own event loop can run this timer.
        run(
            "from PySide6.QtCore import QTimer\n"
            "editor = handle._window.session.document.editor\n"
            "QTimer.singleShot(200, lambda: editor.add(culens.filters.Invert()))"
        )
        poll(
            lambda: run("int(handle.result()[0, 0, 0])") == [{"text/plain": "215"}],
            "the timer's step never reached the result",
            seconds=60,
        )
        # And the kernel's asyncio loop must get its turn too, even with no window left.
        run("import asyncio; await asyncio.sleep(0.05)")
        run("assert handle.is_open; handle.close()")
        run("await asyncio.sleep(0.05)")
