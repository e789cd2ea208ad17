"""Finds the route that the viewer would take on this machine, and what would give a better one."""

import contextlib
import json
import os
import platform
import subprocess
import sys
from dataclasses import dataclass

from culens.engine.cuda import compiler, driver
from culens.errors import CudaError
from culens.ui.canvas.route import Route

_PROBE_SECONDS = 60
_OFFLOAD = "__NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia"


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


def diagnose() -> Diagnosis:
    from culens.interop.registration import call

    found, cuda_problem = Diagnosis(), None
    with contextlib.suppress(CudaError):
        found.nvrtc = compiler.nvrtc_version()
    with contextlib.suppress(CudaError):
        (version,) = call("cuDriverGetVersion")
        found.driver = f"for CUDA {version // 1000}.{version % 1000 // 10}"
    try:
        found.gpu = driver.open_device().name
    except CudaError as error:
        cuda_problem = str(error)

    opengl = _try_opengl()
    found.gl_renderer, found.gl_version = opengl.get("renderer"), opengl.get("version")
    found.gpu = opengl.get("gpu", found.gpu)
    if "problem" in opengl:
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
