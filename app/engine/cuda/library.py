"""The kernels that a card has loaded."""

import functools
import threading
import time
import weakref
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2

from culens.engine.cuda.compiler import Program, write_program
from culens.engine.cuda.device import Device, Launcher
from culens.filters.framework.arguments import Members
from culens.filters.framework.gpu import Kernel

# More would make a frame wait, for cores and for NVRTC's parser, which takes one program at a time.
AT_ONCE = min(max(1, cv2.getNumberOfCPUs() // 2), 8)
# Each takes about 0.15 MB of the host's memory, and steps fuse in endless ways. A stack of every
# filter, prepared for all its sliders, needs fewer.
_MOST_LOADED = 256


class Variant(NamedTuple):
    """A kernel with the types and constants of its arguments."""

    kernel: Kernel
    members: Members
    byte_count: int
    moving: tuple[int, ...] = ()  # in a batch, where the addresses lie that differ between pictures

    def program(self, quick: bool = False) -> Program:
        return write_program(*self, quick)


@dataclass
class _Build:
    launch: Launcher
    is_quick: bool
    last_wanted: float = field(default_factory=time.perf_counter)


class Library:
    """Keeps one build of the variants last asked for. The others come back from the disk."""

    def __init__(self, device: Device) -> None:
        self._device, self._lock = device, threading.Lock()
        self._loaded: dict[tuple[Any, ...], _Build] = {}
        # By variant, and whether it is the quick build.
        self._loading = weakref.WeakValueDictionary[tuple[Variant, bool], threading.Lock]()

    def has(self, variant: Variant, optimised: bool = False) -> bool:
        return self.find(variant, not optimised) is not None

    def get(self, variant: Variant) -> Launcher:
        """The build that is loaded, or else the optimised one."""
        return self.find(variant) or self._load(variant)

    def get_all(self, variants: Iterable[Variant]) -> None:
        """Loads the optimised builds, side by side; NVRTC lets go of the interpreter."""
        if missing := [variant for variant in variants if not self.has(variant, optimised=True)]:
            with ThreadPoolExecutor(AT_ONCE, "culens-compile") as compilers:
                list(compilers.map(self._load, missing))

    def load_fastest_build(self, variants: Iterable[Variant]) -> None:
        """Loads whichever build of each comes soonest."""
        if missing := [variant for variant in dict.fromkeys(variants) if not self.has(variant)]:
            with ThreadPoolExecutor(cv2.getNumberOfCPUs(), "culens-build") as compilers:
                list(compilers.map(self._load_fastest, missing))

    def _load_fastest(self, variant: Variant) -> None:
        self._load(variant, not (variant.kernel.heavy or self._device.is_cached(variant.program())))

    def find(self, variant: tuple[Any, ...], quick: bool = True) -> Launcher | None:
        """`quick` says that the quick build will do."""
        if (build := self._loaded.get(variant)) is None or (build.is_quick and not quick):
            return None
        build.last_wanted = time.perf_counter()
        return build.launch

    def _load(self, variant: Variant, quick: bool = False) -> Launcher:
        """Compiles where needed, or waits for the thread that already makes that very build."""
        with self._lock:
            loading = self._loading.setdefault((variant, quick), threading.Lock())
        with loading:
            if not (launch := self.find(variant, quick)):
                launch = self._device.load(variant.program(quick))
                self._keep(variant, _Build(launch, quick))
        return launch

    def _keep(self, variant: Variant, build: _Build) -> None:
        with self._lock:
            if not (build.is_quick and variant in self._loaded):
                self._loaded[variant] = build
            if len(self._loaded) > _MOST_LOADED:
                oldest, _ = min(self._loaded.items(), key=lambda each: each[1].last_wanted)
                del self._loaded[oldest]


library_of = functools.cache(Library)
