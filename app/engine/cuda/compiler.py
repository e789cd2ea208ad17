"""Writes the C++ for one variant of a kernel, compiles it with NVRTC, and keeps it on disk."""

import contextlib
import functools
import hashlib
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

import culens.filters
from culens.filters.framework.arguments import Members
from culens.filters.framework.gpu import Kernel
from culens.model.errors import CompileError, CudaError

INCLUDE_FOLDER = Path(culens.filters.__file__).parent
_OPTIONS = (
    "--std=c++17",
    "--fmad=false",
    "--device-as-default-execution-space",
    # Or a header in the working folder, beside an image perhaps, would be compiled in.
    "--no-source-include",
)
# Or the driver would keep a second, larger copy of what is cached here.
_UNCACHED = "--no-cache"
# "mid" leaves loops rolled. "min" saves no time, and "max" saves little and makes huge code.
_QUICK_OPTIONS = "--Ofast-compile=mid", "--minimal"
_FIRST_VERSIONS = {_UNCACHED: [12, 9], _QUICK_OPTIONS[0]: [12, 9]}
_CHECKSUM_BYTES = 32


@dataclass(frozen=True)
class Program:
    text: str
    entry: str  # the kernel, as a C++ expression
    quick: bool = False  # compiles several times sooner, runs slower, and gives the same bits

    @property
    def digest(self) -> str:
        """Covers everything that the text includes."""
        return hashlib.sha256(_headers_digest() + (self.entry + self.text).encode()).hexdigest()


@functools.cache
def headers() -> dict[bytes, bytes]:
    """Each one's text, by the name under which it is included."""
    paths = sorted(INCLUDE_FOLDER.rglob("*.cuh"))
    return {
        path.relative_to(INCLUDE_FOLDER).as_posix().encode(): path.read_bytes() for path in paths
    }


@functools.cache
def _headers_digest() -> bytes:
    return hashlib.sha256(b"".join(headers().values())).digest()


def write_program(
    kernel: Kernel, members: Members, byte_count: int, moving: tuple[int, ...], quick: bool
) -> Program:
    files, entry = {kernel.file: None}, f"{kernel.name}<Launch>"
    if moving:
        files[Path(__file__).with_name("batch.cu")] = None
        entry = f"for_each_picture<Launch, {entry}, {', '.join(map(str, moving))}>"
    structs: list[str] = []

    def declare(members: Members) -> str:
        lines = []
        for name, declaration in members:
            if isinstance(declaration, tuple):
                template, file, inner = declaration
                files[file], body = None, declare(inner)
                struct = f"Members{len(structs)}"
                structs.append(f"struct {struct} {{\n{body}}};\n")
                declaration = f"alignas(8) {template}<{struct}> {{}}"
            lines.append(f"  {str(declaration).format(name)};\n")
        return "".join(lines)

    body = declare(members)
    (block_width, block_height), (run_width, run_height) = kernel.block, kernel.run
    sources = "".join(f'#line 1 "{file.name}"\n{file.read_text("utf-8")}\n' for file in files)
    text = (
        f"#define QUICK_BUILD {quick:d}\n#define BATCH {bool(moving):d}\n"
        f'{kernel.prelude}#include "framework/pixels.cuh"\n{sources}'
        f'#line 1 "arguments.cu"\n{"".join(structs)}'
        "struct Launch {\n"
        f"  static constexpr int block_width = {block_width}, block_height = {block_height};\n"
        "  static constexpr int threads = block_width * block_height;\n"
        f"  static constexpr int resident = {kernel.resident};\n"
        f"  static constexpr int run_width = {run_width}, run_height = {run_height};\n"
        f"  alignas(8) int first_block_row;\n{body}}};\n"
        f'static_assert(sizeof(Launch) == {byte_count}, "packed and declared arguments differ");\n'
    )
    return Program(text, entry, quick)


class Cubin(NamedTuple):
    symbol: str
    code: bytes


@functools.cache
def _nvrtc() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError) as error:
        raise CudaError(
            "NVRTC, the kernel compiler, is missing; install culens with its cuda12 or cuda13 extra"
        ) from error
    return nvrtc


def _call(name: str, *arguments: Any) -> Any:
    status, *results = getattr(_nvrtc(), name)(*arguments)
    if status:
        raise CudaError(f"{name} failed with {status.name}")
    return results[0] if len(results) == 1 else results


def nvrtc_version() -> str:
    return "{}.{}".format(*_call("nvrtcVersion"))


def supported_architectures() -> list[int]:
    return list(_call("nvrtcGetSupportedArchs"))


def check_architecture(architecture: int) -> None:
    supported = supported_architectures()
    if architecture not in supported:
        remedy = "the cuda12 extra" if architecture < min(supported) else "a newer NVRTC"
        raise CudaError(
            f"NVRTC {nvrtc_version()} cannot compile for this card "
            f"(compute capability {architecture / 10}); install {remedy}"
        )


def compile_cubin(program: Program, architecture: int) -> Cubin:
    """A cubin, not PTX, because a driver refuses PTX that is newer than itself."""
    # As texts, because on Windows NVRTC cannot open a path that is not ASCII.
    included = len(headers()), [*headers().values()], [*headers()]
    handle = _call("nvrtcCreateProgram", program.text.encode(), b"culens.cu", *included)
    try:
        _call("nvrtcAddNameExpression", handle, program.entry.encode())
        wanted = [*_OPTIONS, _UNCACHED, f"--gpu-architecture=sm_{architecture}"]
        wanted += _QUICK_OPTIONS if program.quick else ()
        version = _call("nvrtcVersion")
        options = [each.encode() for each in wanted if version >= _FIRST_VERSIONS.get(each, [])]
        (status,) = _nvrtc().nvrtcCompileProgram(handle, len(options), options)
        if status:
            log = bytes(_call("nvrtcGetProgramLogSize", handle))
            _call("nvrtcGetProgramLog", handle, log)
            raise CompileError(log.decode(errors="replace").strip("\0\n") or status.name)
        code = bytes(_call("nvrtcGetCUBINSize", handle))
        _call("nvrtcGetCUBIN", handle, code)
        return Cubin(_call("nvrtcGetLoweredName", handle, program.entry.encode()).decode(), code)
    finally:
        _call("nvrtcDestroyProgram", handle)


def cache_folder() -> Path:
    return platformdirs.user_cache_path("culens", appauthor=False) / "kernels"


@functools.cache
def version_for(architecture: int) -> str:
    """NVRTC's, if that compiles for the card. Raises CudaError.

    Loading it takes 0.1 s, and a cached kernel needs no more than this. So the answer is kept
    until a package is installed or removed.
    """
    note = None
    with contextlib.suppress(ImportError, OSError, ValueError):
        if (spec := find_spec("cuda.bindings")) and spec.origin:
            packages = Path(spec.origin).parents[2]
            key = ascii((packages, packages.stat().st_mtime_ns, architecture))
            note = cache_folder().with_name("nvrtc") / hashlib.sha256(key.encode()).hexdigest()[:32]
            if known := note.read_text("ascii"):
                return known
    check_architecture(architecture)
    with contextlib.suppress(OSError):
        if note:
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(nvrtc_version(), "ascii")
    return nvrtc_version()


def cache_path(program: Program, architecture: int) -> Path:
    key = f"{program.digest} {architecture} {version_for(architecture)} {_OPTIONS}"
    return cache_folder() / hashlib.sha256(key.encode()).hexdigest()[:32]


def cached_cubin(program: Program, architecture: int) -> Cubin:
    """A cache that is damaged or read-only costs time and nothing else."""
    if program.quick:
        return compile_cubin(program, architecture)
    path = cache_path(program, architecture)
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        # The driver is handed no length, so it would read past the end of a cubin cut short.
        if stored[:_CHECKSUM_BYTES] == hashlib.sha256(stored[_CHECKSUM_BYTES:]).digest():
            symbol, _, code = stored[_CHECKSUM_BYTES:].partition(b"\n")
            return Cubin(symbol.decode(), code)

    cubin = compile_cubin(program, architecture)
    content = cubin.symbol.encode() + b"\n" + cubin.code
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, because another running copy may be reading it.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            part = Path(folder, path.name)
            part.write_bytes(hashlib.sha256(content).digest() + content)
            part.replace(path)
    return cubin
