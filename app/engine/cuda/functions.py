"""Runs a Python filter between two kernels. A CuPy or PyTorch function stays on the card."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np

from culens.engine.cuda.queue import Queue
from culens.filters.custom.functions import PythonFilter
from culens.filters.framework.arguments import Picture, Surface, constant
from culens.filters.framework.gpu import Gpu, kernel
from culens.filters.framework.traits import Traits

_HAND_OUT = kernel(__file__, "hand_out_colour", block=(64, 4))
_TAKE_BACK = kernel(__file__, "take_back_colour", block=(64, 4))


def function_on_cuda(
    filter: PythonFilter, gpu: Gpu, source: Surface, target: Picture, traits: Traits
) -> None:
    values = gpu.buffer("float", traits.width * traits.height * traits.colours)
    colours = constant(traits.colours)
    gpu.launch(_HAND_OUT, source.size, source=source, values=values, colours=colours)
    if isinstance(gpu, Queue):  # a rehearsal calls nothing
        _call(filter, gpu, values.address, traits)
    gpu.launch(
        _TAKE_BACK, source.size, source=source, values=values, colours=colours, target=target
    )


def _call(filter: PythonFilter, queue: Queue, address: int, traits: Traits) -> None:
    shape, library = (traits.height, traits.width, traits.colours), filter._library(traits)
    if library not in ("cupy", "torch"):
        queue.device.download(colour := np.empty(shape, np.float32), address, queue.stream)
        queue.device.upload(address, filter._on_host(colour, traits), queue.stream)
        return
    interface = {"shape": shape, "typestr": "<f4", "data": (address, False), "version": 2}
    queue.stream.synchronize()
    with filter._answering():
        module = import_module(library)
        place = {"device": f"cuda:{queue.device.ordinal}"} if library == "torch" else {}
        values = module.asarray(SimpleNamespace(__cuda_array_interface__=interface), **place)
        # The function gets a copy, since it may keep what it gets.
        result = filter._call(values.clone() if place else values.copy(), traits)
        values[...] = module.asarray(result, **place)
    queue.device.synchronize()
