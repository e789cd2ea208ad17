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

# More would make a frame wait, for cores and for NVRTC's parser, which takes one program at a time.
AT_ONCE = min(max(1, cv2.getNumberOfCPUs() // 2), 8)


class Variant(NamedTuple):
    """A kernel with the types and constants of its arguments."""

    kernel: Kernel
    members: Members
    byte_count: int

    def program(self, quick: bool = False) -> Program:
        return write_program(*self, quick)


class Library:
    def __init__(self, device: Device) -> None:
        self._device = device
        # By variant, and whether it is the quick build.
        self._loaded: dict[tuple[Variant, bool], Launcher] = {}
        self._loading: dict[tuple[Variant, bool], threading.Lock] = {}

    def has(self, variant: Variant, optimised: bool = False) -> bool:
        return (variant, False) in self._loaded or (variant, not optimised) in self._loaded

    def get(self, variant: Variant) -> Launcher:
        """The best build that is loaded, or else the optimised one."""
        loaded = self._loaded.get((variant, False)) or self._loaded.get((variant, True))
        return loaded or self._load(variant)

    def get_all(self, variants: Iterable[Variant]) -> None:
        """Loads the optimised builds, side by side; NVRTC lets go of the interpreter."""
        if missing := [variant for variant in variants if not self.has(variant, optimised=True)]:
            with ThreadPoolExecutor(AT_ONCE, "culens-compile") as compilers:
                list(compilers.map(self._load, missing))

    def hurry(self, variants: Iterable[Variant]) -> None:
        """Loads whichever build of each comes soonest."""
        if missing := [variant for variant in dict.fromkeys(variants) if not self.has(variant)]:
            with ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-hurry") as compilers:
                list(compilers.map(self._load_soonest, missing))

    def _load_soonest(self, variant: Variant) -> None:
        self._load(variant, not (variant.kernel.heavy or self._device.is_cached(variant.program())))

    def _load(self, variant: Variant, quick: bool = False) -> Launcher:
        """Compiles where needed, or waits for the thread that already makes that very build."""
        with self._loading.setdefault((variant, quick), threading.Lock()):
            if (variant, quick) not in self._loaded:
                self._loaded[variant, quick] = self._device.load(variant.program(quick))
        return self._loaded[variant, quick]


@functools.cache
def library_of(device: Device) -> Library:
    return Library(device)
