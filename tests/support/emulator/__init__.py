"""A device for tests: it builds the real kernels with g++ and runs their threads on the CPU."""

import contextlib
import ctypes
import functools
import hashlib
import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np

from culens.engine.cuda.compiler import INCLUDE_FOLDER
from culens.engine.cuda.device import Device, launch_in_turn
from culens.model.errors import CompileError, CudaError, NotEnoughMemoryError
from tests.support.platforms import CACHE_FOLDER

HERE = Path(__file__).parent
BUILD_FOLDER = CACHE_FOLDER / "emulated"
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-w", "-pipe", "-fno-strict-aliasing"]
FLAGS += ["-ffp-contract=off", "-fcf-protection=none", "-fno-gnu-unique", "-fno-exceptions"]
# The process has loaded all that a kernel calls, and linking is a fifth of a build.
FLAGS += ["-march=native", "-nostdlib", "-fno-math-errno"]
FAULTS = {1: "a shuffle that some lanes skip", 2: "a misaligned read", 3: "a read out of bounds"}
# As a float it is NaN, so memory that nothing wrote shows in results.
POISON = 0xFF
GUARD_BYTES = 256
_one_grid_at_a_time = threading.RLock()


@functools.cache
def _target():
    """The compiler and the processor, since a home folder can serve several machines."""
    return subprocess.check_output(["g++", "-march=native", "-Q", "--help=target", "--version"])


def _build(text, key, *flags):
    library = BUILD_FOLDER / f"{hashlib.sha256(_target() + key.encode()).hexdigest()[:32]}.so"
    if not library.exists():
        BUILD_FOLDER.mkdir(parents=True, exist_ok=True)
        part = library.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        command = ["g++", *FLAGS, *flags, "-x", "c++", "-", "-o", part]
        built = subprocess.run(command, input=text, capture_output=True, text=True)
        if built.returncode:
            raise CompileError(built.stderr)
        part.replace(library)
    return library


@functools.cache
def _runtime():
    text = (HERE / "runtime.cpp").read_text()
    return ctypes.CDLL(_build(text, text, "-O3", "-U_FORTIFY_SOURCE"), ctypes.RTLD_GLOBAL)


class _Stream:
    handle = 0

    def synchronize(self):
        pass


class _Event:
    def record(self, stream):
        self.time = time.perf_counter()

    def time_till(self, later):
        return (later.time - self.time) * 1000


class EmulatedDevice(Device):
    """Device addresses are host addresses. Set `capacity` or `lost` to inject a fault."""

    name = "Emulated card"
    ordinal = 0
    architecture = 75
    multiprocessors = 2
    # Spares building the many variants that are prepared and never run.
    builds_on_first_launch = True
    # Spares building each kernel twice. Without it, a frame gets quick builds.
    caches_everything = True
    launches = 0

    def __init__(self, capacity=2**33):
        super().__init__()
        self.capacity = capacity
        self.blocks = {}
        self.lent = {}
        self._thread = threading.local()

    @contextlib.contextmanager
    def current(self):
        if self.lost:
            raise CudaError(self.lost)
        self._thread.depth = getattr(self._thread, "depth", 0) + 1
        try:
            yield
        finally:
            self._thread.depth -= 1

    def lend(self, address, byte_count):
        """Lets kernels read memory that the device did not allocate, such as a mapped buffer."""
        self.lent[address] = byte_count

    def is_cached(self, program):
        return self.caches_everything

    def load(self, program):
        header = (HERE / "cuda.h").read_text()
        text = f"""{header}{program.text}
            extern "C" int launch(const void* packed, const unsigned* shape) {{
              auto thread = [](const void* given) {{ call({program.entry}, given); }};
              return run_grid(thread, packed, shape);
            }}"""
        runtime = _runtime()
        key = f"{header} {program.digest} {FLAGS}"
        library = functools.cache(
            lambda: ctypes.CDLL(_build(text, key, "-O1", f"-I{INCLUDE_FOLDER}"))
        )
        # A custom filter is loaded to learn whether it compiles.
        if not self.builds_on_first_launch or program.entry.startswith("run_custom"):
            library()
        self.counts["kernels"] += 1

        def launch(grid, block, stream, packed):
            self._need_context()
            assert 0 < grid[0] < 2**31
            assert all(0 < side < 2**16 for side in grid[1:])
            self.launches += 1
            assert len(packed) <= 4096
            entry = library().launch
            with _one_grid_at_a_time:
                sizes = {address: size for address, (_, size) in self.blocks.items()} | self.lent
                ranges = np.array([(start, start + size) for start, size in sizes.items()], "u8")
                runtime.set_ranges(ctypes.c_void_p(ranges.ctypes.data), len(ranges))
                fault = entry(packed, (ctypes.c_uint * 5)(*(*grid, 1)[:3], *block))
                assert not fault, f"{program.entry}: {FAULTS[fault]}"
                is_guarded = runtime.are_guarded(len(self.blocks), GUARD_BYTES, POISON) & 1
                assert is_guarded, f"{program.entry}: a write out of bounds"

        return launch

    def allocate(self, byte_count):
        self._need_context()
        if byte_count > self.free_and_total_bytes()[0]:
            raise NotEnoughMemoryError(f"the {self.name} is out of memory")
        memory = np.full(byte_count + 3 * GUARD_BYTES, POISON, np.uint8)
        address = (memory.ctypes.data // GUARD_BYTES + 2) * GUARD_BYTES
        with _one_grid_at_a_time:
            self.blocks[address] = memory, byte_count
        self.counts["allocations"] += 1
        return address

    def free(self, address):
        self._need_context()
        with _one_grid_at_a_time:
            del self.blocks[address]

    def free_and_total_bytes(self):
        return self.capacity - sum(size for _, size in list(self.blocks.values())), self.capacity

    def clear(self, address, byte_count, stream):
        self._need_context()
        ctypes.memset(address, 0, byte_count)

    def upload(self, address, array, stream):
        self._need_context()
        assert array.flags.c_contiguous
        ctypes.memmove(address, array.ctypes.data, array.nbytes)
        self.counts["uploaded"] += array.nbytes

    def download(self, array, address, stream):
        self._need_context()
        assert array.flags.c_contiguous
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
        self.counts["downloaded"] += array.nbytes

    def new_stream(self):
        self._need_context()
        return _Stream()

    def new_graph(self):
        return launch_in_turn

    def new_flag(self):
        return np.zeros(1, np.uint32)

    def new_event(self):
        self._need_context()
        return _Event()

    def synchronize(self):
        self._need_context()

    def _need_context(self):
        assert getattr(self._thread, "depth", 0), "no CUDA context is current on this thread"
