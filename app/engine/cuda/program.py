"""Writes the C++ for one variant of a kernel: its files, and the struct of its arguments."""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path

import culens.filters
from culens.filters.framework.arguments import Members, RecordType
from culens.filters.framework.gpu import Kernel

INCLUDE_FOLDER = Path(culens.filters.__file__).parent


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


def write_program(kernel: Kernel, members: Members, byte_count: int, quick: bool) -> Program:
    files = {kernel.file: None}
    structs: list[str] = []

    def declare(members: Members) -> str:
        lines = []
        for name, declaration in members:
            if isinstance(declaration, RecordType):
                files[declaration.file] = None
                body = declare(declaration.members)
                struct = f"Members{len(structs)}"
                structs.append(f"struct {struct} {{\n{body}}};\n")
                declaration = f"alignas(8) {declaration.template}<{struct}> {{}}"
            lines.append(f"  {str(declaration).format(name)};\n")
        return "".join(lines)

    body = declare(members)
    (block_width, block_height), (run_width, run_height) = kernel.block, kernel.run
    sources = "".join(f'#line 1 "{file.name}"\n{file.read_text("utf-8")}\n' for file in files)
    text = (
        f"#define QUICK_BUILD {quick:d}\n"
        f'{kernel.prelude}#include "framework/pixels.cuh"\n{sources}'
        f'#line 1 "arguments.cu"\n{"".join(structs)}'
        "struct Launch {\n"
        f"  static constexpr int block_width = {block_width}, block_height = {block_height};\n"
        "  static constexpr int threads = block_width * block_height;\n"
        f"  static constexpr int run_width = {run_width}, run_height = {run_height};\n"
        f"  alignas(8) int first_block_row;\n{body}}};\n"
        f'static_assert(sizeof(Launch) == {byte_count}, "packed and declared arguments differ");\n'
    )
    return Program(text, f"{kernel.name}<Launch>", quick)
