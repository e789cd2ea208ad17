"""The kernels that a card has loaded."""

import functools
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2

from culens.engine.cuda.device import Device, Launcher
from culens.engine.cuda.program import Program, write_program
from culens.filters.framework.arguments import Members
from culens.filters.framework.gpu import Kernel


class Variant(NamedTuple):
    """A kernel with the types and constants of its arguments."""

    kernel: Kernel
    members: Members
    byte_count: int

    def program(self) -> Program:
        return write_program(*self)


class Library:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._loaded: dict[Variant, Launcher] = {}
        self._loading: dict[Variant, threading.Lock] = {}

    def has(self, variant: Variant) -> bool:
        return variant in self._loaded

    def get(self, variant: Variant) -> Launcher:
        """Compiles where needed, or waits for the thread that already does."""
        if launcher := self._loaded.get(variant):
            return launcher
        with self._loading.setdefault(variant, threading.Lock()):
            if variant not in self._loaded:
                self._loaded[variant] = self._device.load(variant.program())
        return self._loaded[variant]

    def get_all(self, variants: Iterable[Variant]) -> None:
        """Compiles side by side; NVRTC lets go of the interpreter."""
        if missing := [variant for variant in variants if not self.has(variant)]:
            with ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-compile") as compilers:
                list(compilers.map(self.get, missing))


@functools.cache
def library_of(device: Device) -> Library:
    return Library(device)
