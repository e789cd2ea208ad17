"""A real card, through PyCUDA and, for what that lacks, NVIDIA's bindings."""

import atexit
import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from culens.engine.cuda import compiler
from culens.engine.cuda.compiler import Program
from culens.engine.cuda.device import Device, Graph, Grid, Launch, Launcher, Stream, TimingEvent
from culens.engine.cuda.starting import driver_library, start_card
from culens.filters.framework.gpu import Pair
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.model.samples import Array

_NON_BLOCKING_STREAM = 1
_opening = threading.Lock()


def open_device(card: int | None = None) -> Device:
    """The one Device of a card, by default the first. Raises CudaError with the remedy."""
    with _opening:
        device = _open(card or 0)
    if isinstance(device, str):
        raise CudaError(device)
    if device.lost:
        raise CudaError(device.lost)
    return device


@functools.cache
def _open(card: int) -> Device | str:
    try:
        driver_library()
    except OSError:
        return "no NVIDIA driver was found"
    try:
        import pycuda.driver as cuda
    except ImportError as error:
        return f"PyCUDA did not load ({error}); install culens with its cuda12 or cuda13 extra"
    except Exception as error:  # on Windows it looks for its libraries under CUDA_PATH
        return f"PyCUDA did not load ({error}); correct or unset CUDA_PATH"
    start_card(card)
    try:
        cuda.init()
        return _Card(cuda, card)
    except cuda.Error as error:
        return f"CUDA did not start ({error})"
    except CudaError as error:
        return str(error)


def bindings() -> Any:
    """Imported on first use, because that is slow."""
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise CudaError(f"cuda-bindings did not load ({error})") from error
    return driver


def call(name: str, *arguments: Any, causes: dict[str, str] | None = None) -> list[Any]:
    """`causes` explain errors, by their names."""
    try:
        status, *results = getattr(bindings(), name)(*arguments)
    except (AttributeError, RuntimeError) as error:
        # Older bindings, or the driver, lack the function.
        raise CudaError(f"{name} is not available ({error})") from error
    if status:
        failure, cause = f"{name} failed with {status.name}", (causes or {}).get(status.name)
        raise CudaError(f"{cause} ({failure})" if cause else failure)
    return list(results)


class _Card(Device):
    def __init__(self, cuda: Any, ordinal: int) -> None:
        super().__init__()
        card = cuda.Device(ordinal)
        major, minor = card.compute_capability()
        self.name, self.ordinal, self.architecture = card.name(), ordinal, major * 10 + minor
        compiler.version_for(self.architecture)
        self._cuda, self.multiprocessors = cuda, card.multiprocessor_count
        self.has_watchdog = bool(card.get_attribute(cuda.device_attribute.KERNEL_EXEC_TIMEOUT))
        # PyTorch and CuPy use the primary context too, so their pointers are valid in it.
        self._context = card.retain_primary_context()
        self._thread = threading.local()
        # PyCUDA frees an object when it is collected, which fails on a thread without the context
        # and prints a warning once that is lost. So these are held, and dropped on purpose.
        self._allocations: dict[int, Any] = {}
        self._functions: dict[object, Any] = {}  # each holds its module
        self._cubins = weakref.WeakKeyDictionary[Launcher, tuple[object, compiler.Cubin]]()
        self._graph_functions: dict[object, tuple[Any, Any]] = {}  # with their modules
        self._unwanted: list[object] = []
        self._held: list[Any] = []
        atexit.register(self._abandon)

    @contextmanager
    def current(self) -> Iterator[None]:
        if self.lost:
            raise CudaError(self.lost)
        outermost = not getattr(self._thread, "inside", False)
        try:
            if outermost:
                self._context.push()
                self._thread.inside = True
            yield
        except self._cuda.MemoryError as error:
            raise NotEnoughMemoryError(f"the {self.name} is out of memory") from error
        except self._cuda.Error as error:
            raise self._failure(error) from error
        finally:
            # A context left on a thread's stack aborts the process at exit.
            if outermost and getattr(self._thread, "inside", False):
                self._thread.inside = False
                self._cuda.Context.pop()

    def is_cached(self, program: Program) -> bool:
        return os.access(compiler.cache_path(program, self.architecture), os.R_OK)

    def load(self, program: Program) -> Launcher:
        cubin = compiler.cached_cubin(program, self.architecture)
        key = object()
        with self.current():
            self._unload_unwanted()
            module = self._cuda.module_from_buffer(cubin.code)
            self._functions[key] = module.get_function(cubin.symbol)
        self.counts["kernels"] += 1

        def launch(grid: Grid, block: Pair, stream: Stream, packed: bytes) -> None:
            # What PyCUDA's prepared calls end in. They would only pack the bytes a second time.
            self._functions[key]._launch_kernel(grid, (*block, 1), packed, 0, stream)

        self._cubins[launch] = key, cubin
        weakref.finalize(launch, self._unwanted.append, key)
        return launch

    def allocate(self, byte_count: int) -> int:
        allocation = None
        # Windows would grant it from the system's memory, where kernels crawl.
        if os.name != "nt" or byte_count <= self.free_and_total_bytes()[0]:
            with suppress(self._cuda.MemoryError):
                allocation = self._cuda.mem_alloc(byte_count)
        if allocation is None:
            raise NotEnoughMemoryError(
                f"the {self.name} has {self.free_and_total_bytes()[0] / 1e6:.0f} MB free, "
                f"and this stack needs another {byte_count / 1e6:.0f} MB"
            )
        self._allocations[int(allocation)] = allocation
        self.counts["allocations"] += 1
        return int(allocation)

    def free(self, address: int) -> None:
        self._allocations.pop(address).free()

    def free_and_total_bytes(self) -> tuple[int, int]:
        free, total = self._cuda.mem_get_info()
        return free, total

    def clear(self, address: int, byte_count: int, stream: Stream) -> None:
        self._cuda.memset_d8_async(address, 0, byte_count, stream)

    def upload(self, address: int, array: Array, stream: Stream) -> None:
        self._cuda.memcpy_htod_async(address, array, stream)
        self.counts["uploaded"] += array.nbytes

    def download(self, array: Array, address: int, stream: Stream) -> None:
        self._cuda.memcpy_dtoh_async(array, address, stream)
        stream.synchronize()
        self.counts["downloaded"] += array.nbytes

    def new_stream(self) -> Stream:
        stream: Stream = self._cuda.Stream(_NON_BLOCKING_STREAM)
        self._held.append(stream)
        return stream

    def new_graph(self) -> Graph:
        return _Graph(self._graph_function)

    def _graph_function(self, launcher: Launcher) -> Any:
        """PyCUDA does not hand out its functions, so a graph's are loaded a second time."""
        key, cubin = self._cubins[launcher]
        if key not in self._graph_functions:
            (module,) = call("cuModuleLoadData", cubin.code)
            (function,) = call("cuModuleGetFunction", module, cubin.symbol.encode())
            self._graph_functions[key] = function, module
        return self._graph_functions[key][0]

    def new_flag(self) -> Array:
        mapped = self._cuda.host_alloc_flags.DEVICEMAP
        flag: Array = self._cuda.pagelocked_zeros(1, "u4", mem_flags=mapped)
        self._held.append(flag)
        return flag

    def new_event(self) -> TimingEvent:
        event: TimingEvent = self._cuda.Event()
        self._held.append(event)
        return event

    def synchronize(self) -> None:
        with self.capturing:
            self._cuda.Context.synchronize()

    def wait_for_decoder(self) -> None:
        with self.capturing:
            self._cuda.Event().record().synchronize()

    def _unload_unwanted(self) -> None:
        with suppress(IndexError):  # none is left
            while True:
                key = self._unwanted.pop()
                self.synchronize()  # its last launch may still run
                del self._functions[key]
                if key in self._graph_functions:
                    call("cuModuleUnload", self._graph_functions.pop(key)[1])

    def _failure(self, error: Exception) -> CudaError:
        """PyCUDA's errors carry no number, but a fatal one makes every later call fail too."""
        try:
            self.synchronize()
        except self._cuda.Error:
            self.lost = f"CUDA has stopped until culens is restarted ({error})"
        return CudaError(self.lost or f"CUDA failed ({error})")

    def _abandon(self) -> None:
        """The driver frees it all with the process, and more quietly than PyCUDA would."""
        held = self._context, self._allocations, self._functions, self._held
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))


class _Graph:
    """Built at its first run. Later ones update the nodes whose launches differ."""

    def __init__(self, function_of: Callable[[Launcher], Any]) -> None:
        self._function_of, self._launch = function_of, bindings().cuGraphLaunch
        self._launches: Sequence[Launch] = ()
        self._nodes: list[Any] = []

    def __call__(self, launches: Sequence[Launch], stream: Stream) -> None:
        if not self._launches:
            self._build(launches)
        elif launches is not self._launches:
            for node, launch, last in zip(self._nodes, launches, self._launches, strict=True):
                if launch != last:
                    self._with_parameters(launch, "cuGraphExecKernelNodeSetParams", self._own, node)
        self._launches = launches
        if status := self._launch(self._own, stream.handle)[0]:
            raise CudaError(f"cuGraphLaunch failed with {status.name}")

    def _build(self, launches: Sequence[Launch]) -> None:
        (graph,), self._nodes = call("cuGraphCreate", 0), []
        weakref.finalize(self, bindings().cuGraphDestroy, graph).atexit = False
        for launch in launches:
            after = self._nodes[-1:], min(len(self._nodes), 1)
            self._nodes += self._with_parameters(launch, "cuGraphAddKernelNode", graph, *after)
        (self._own,) = call("cuGraphInstantiate", graph, 0)
        weakref.finalize(self, bindings().cuGraphExecDestroy, self._own).atexit = False

    def _with_parameters(self, launch: Launch, name: str, *arguments: Any) -> list[Any]:
        node, packed = bindings().CUDA_KERNEL_NODE_PARAMS(), ctypes.c_char_p(launch.packed)
        node.func, node.kernelParams = self._function_of(launch.launcher), ctypes.addressof(packed)
        node.gridDimX, node.gridDimY, node.gridDimZ = launch.grid
        node.blockDimX, node.blockDimY, node.blockDimZ = *launch.block, 1
        return call(name, *arguments, node)
