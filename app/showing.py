"""`culens.show`."""

import sys
import threading
from typing import TYPE_CHECKING, Any

from culens.api import EngineChoice
from culens.engine.choice import ENGINES, open_engine
from culens.errors import UsageError
from culens.filters.framework.filter import Filter
from culens.render.arrays import Layout, Order, check_choice
from culens.render.live import LiveSource
from culens.stack import Step, as_step

if TYPE_CHECKING:
    from culens.ui.handle import Handle


def show(
    image: Any,
    *steps: str | Filter | Step,
    engine: EngineChoice = "auto",
    layout: Layout = "hwc",
    order: Order = "rgb",
    title: str = "Array",
    block: bool | None = None,
) -> "Handle":
    """Opens the window on an Image, a NumPy array or a device array.

    It returns when the window closes, except in IPython or with ``block=False``. The handle's
    ``update(array)`` then shows new pixels through the same stack.
    """
    stack = tuple(as_step(step) for step in steps)
    check_choice("engine", engine, ENGINES)
    if threading.current_thread() is not threading.main_thread():
        raise UsageError("call show on the main thread; its handle's update works on any")
    if engine == "cuda":
        open_engine(engine)
    source = LiveSource(layout, order)
    source.push(image)

    from culens.ui.handle import Handle

    handle = Handle(source, stack, engine, str(title))
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and not shell.active_eventloop:
        shell.enable_gui("qt")
    if block or (block is None and not shell):
        handle.wait()
    return handle
