"""Finds the route that the viewer would take on this machine, and what would give a better one."""

import contextlib
import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np

from culens.edit.step import Step
from culens.engine.cuda import compiler, driver
from culens.engine.cuda.device import Device
from culens.engine.cuda.driver import call
from culens.engine.cuda.engine import CudaEngine
from culens.engine.cuda.launching import rehearse
from culens.engine.native import traits_of
from culens.engine.plan import plan
from culens.model.errors import CudaError, CulensError
from culens.model.image import Image
from culens.render.renderer import render_image
from culens.render.sources import Still
from culens.ui.canvas.route import Route

_PROBE_SECONDS = 60
_OFFLOAD = "__NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia"
_EXTRAS = {
    "cuda": "pycuda",
    "dask": "dask",
    "heif": "pillow_heif",
    "raw": "rawpy",
    "select": "safetensors",
    "video": "av",
}
_KERNEL_REMEDY = (
    "Install the driver anew, and the extra that suits it: cuda13 from driver 580, or else cuda12. "
    "Until then, pass --engine cpu."
)


@dataclass
class Diagnosis:
    gpu: str | None = None
    driver: str | None = None
    nvrtc: str | None = None
    gl_renderer: str | None = None
    gl_version: str | None = None
    route: str | None = None  # None where the viewer cannot open
    reason: str | None = None
    remedy: str | None = None
    kernel: str | None = None  # "ok", or what went wrong; None without a card
    extras: dict[str, bool] = field(default_factory=dict)


def diagnose() -> Diagnosis:
    found, cuda_problem = Diagnosis(), None
    with contextlib.suppress(CudaError):
        found.nvrtc = compiler.nvrtc_version()
    with contextlib.suppress(CudaError):
        (version,) = call("cuDriverGetVersion")
        found.driver = f"for CUDA {version // 1000}.{version % 1000 // 10}"
    try:
        device = driver.open_device()
        found.gpu, found.kernel = device.name, _try_kernel(device)
    except CudaError as error:
        cuda_problem = str(error)

    found.extras = {extra: bool(find_spec(module)) for extra, module in _EXTRAS.items()}

    opengl = _try_opengl()
    found.gl_renderer, found.gl_version = opengl.get("renderer"), opengl.get("version")
    found.gpu = opengl.get("gpu", found.gpu)
    if found.kernel not in (None, "ok"):
        found.reason, found.remedy = found.kernel, _KERNEL_REMEDY
    elif "problem" in opengl:
        found.reason = opengl["problem"]
        found.remedy = (
            "Start the viewer on a desktop with OpenGL 3.3. "
            f"`culens apply` needs none, and runs on the {found.gpu or 'CPU'}."
        )
    elif cuda_problem:
        found.route, found.reason = Route.CPU, cuda_problem
        found.remedy = (
            "With an NVIDIA card, install its driver (525 or later) and culens's cuda12 or cuda13 "
            "extra. Without one, every filter runs on the CPU."
        )
    elif "unshared" in opengl:
        found.route, found.reason = Route.HOST_COPY, opengl["unshared"]
        found.remedy = sharing_remedy(found.gl_renderer or "")
    else:
        found.route = Route.ZERO_COPY
    return found


def sharing_remedy(renderer: str) -> str:
    if "microsoft" in platform.release().lower():
        return "WSL2 cannot share memory between CUDA and OpenGL. Run culens on Windows itself."
    if "NVIDIA" in renderer:
        return "Use a display that the card drives itself, not VirtualGL or a remote desktop."
    if sys.platform == "win32":
        return "In Settings > Display > Graphics, set python.exe to High performance."
    return f"Put OpenGL on the NVIDIA card: {_OFFLOAD} culens"


def _try_kernel(device: Device) -> str:
    image, stack = Image(np.arange(192, dtype=np.uint8).reshape(8, 8, 3)), (Step("invert"),)
    try:
        # The launch below may find its kernel in the cache.
        for variant in rehearse(plan(stack, traits_of(image))[-1]).variants:
            compiler.compile_cubin(variant.program(), device.architecture)
        result = render_image(CudaEngine(device), Still(image), stack)
    except CulensError as error:
        return f"a kernel does not run: {error}"
    return "ok" if np.array_equal(result.pixels, ~image.pixels) else "a kernel gives a wrong result"


def _try_opengl() -> dict[str, str]:
    """In a process of its own, because Qt aborts where it cannot open a display."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        return {"problem": "there is no display"}
    command = [sys.executable, "-m", "culens.ui.canvas.trial"]
    try:
        trial = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return {"problem": "the display does not answer"}
    if trial.returncode:
        lines = trial.stderr.strip().splitlines() or [f"status {trial.returncode}"]
        cause = lines[-1] if lines[0].startswith("Traceback") else lines[0]
        return {"problem": f"Qt cannot open the display ({cause})"}
    findings: dict[str, str] = json.loads(trial.stdout.splitlines()[-1])
    return findings
