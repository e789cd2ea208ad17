"""`culens doctor`."""

import dataclasses
import json

from culens.cli.options import JsonOption


def doctor(as_json: JsonOption = False) -> None:
    """Report the GPU, the driver, OpenGL, the route that frames take, why, and the remedy."""
    from culens.ui.canvas.diagnosis import diagnose

    findings = dataclasses.asdict(diagnose())
    if as_json:
        print(json.dumps(findings, indent=2))
        return
    titles = {
        "gpu": "GPU",
        "nvrtc": "NVRTC",
        "gl_renderer": "GL renderer",
        "gl_version": "GL version",
    }
    for key, value in findings.items():
        if value or key not in ("reason", "remedy"):
            print(f"{titles.get(key, key.title()):<13}{value or 'none'}")
