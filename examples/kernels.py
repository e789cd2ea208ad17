"""Loads the examples' kernels into PyCUDA, without a CUDA toolkit."""

from pathlib import Path
from typing import Any

from cuda.core import Program, ProgramOptions


def compiled(name: str, architecture: str) -> bytes:
    source = Path(__file__).with_name(f"{name}.cu").read_text()
    return bytes(Program(source, "c++", ProgramOptions(arch=architecture)).compile("cubin").code)


def load_kernel(name: str) -> Any:
    """The function `name` of the file `name`.cu."""
    # culens maps buffers into the card's primary context.
    import pycuda.autoprimaryctx
    import pycuda.driver

    architecture = "sm_{}{}".format(*pycuda.autoprimaryctx.device.compute_capability())
    return pycuda.driver.module_from_buffer(compiled(name, architecture)).get_function(name)
