"""From the first byte of a 3840×2160 frame that `tevclient` sends to its being drawn.

Beside it, the time that the same bytes take to reach a socket that drops them.
"""

import multiprocessing
import socket
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np
import tevclient
from PySide6.QtCore import QEventLoop

from benchmarks import common
from culens.model.image import Image
from culens.session.listener import Listener
from culens.session.session import Session
from culens.ui.application import application
from culens.ui.listener_bar import ListenerBar
from culens.ui.window import Window

WIDTH, HEIGHT, RUNS = 3840, 2160, 5


def send(orders: Connection) -> None:
    """Each order is a port, and the value that marks the frame's last pixel."""
    pixels = np.random.default_rng(0).random((HEIGHT, WIDTH, 3), np.float32)
    for port, mark in iter(orders.recv, None):
        pixels[-1, -1] = mark
        with tevclient.Ipc("127.0.0.1", port) as client:
            orders.send(time.time())
            if not mark:
                client.create_image("frame", WIDTH, HEIGHT, ["R", "G", "B"])
            client.update_image("frame", pixels)


def dropped(orders: Connection) -> float:
    with socket.create_server(("127.0.0.1", 0)) as server:
        orders.send((server.getsockname()[1], 0))
        with server.accept()[0] as connection:
            buffer = bytearray(2**20)
            while connection.recv_into(buffer):
                pass
    return (time.time() - orders.recv()) * 1000


def main() -> None:
    options = common.parser_for(__doc__).parse_args()
    orders, other = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=send, args=[other], daemon=True).start()
    running, session = application(), Session()
    window, listener = Window(session), Listener(session, 0)
    ListenerBar(window, listener)
    window.setGeometry(0, 0, 1920, 1080)
    window.show()
    window.docks.scopes.hide()

    def until(image: Callable[[], Image | None], mark: float) -> float:
        while not ((found := image()) and found.pixels[-1, -1, 1] == mark):
            running.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        return time.time()

    def shown(mark: float) -> tuple[float, float]:
        orders.send((listener.port, mark))
        taken = until(lambda: session.document.image, mark)
        drawn, start = until(lambda: window.canvas.pipeline.image, mark), orders.recv()
        return (taken - start) * 1000, (drawn - start) * 1000

    shown(0)
    times = [(*shown(run / 8), dropped(orders)) for run in range(1, RUNS + 1)]
    orders.send(None)
    window.close()
    names = "in the document", "drawn", "bytes alone"
    rows = [dict(zip(names, map(statistics.median, zip(*times, strict=True)), strict=True))]
    common.print_table(rows)
    common.save(options.output, "listening", rows)


if __name__ == "__main__":
    main()
