"""`culens doctor`."""

import dataclasses
import json

from culens.cli.options import JsonOption

_NAMES = {"cuda": "cuda12 or cuda13"}


def doctor(as_json: JsonOption = False) -> None:
    """Try a kernel and OpenGL, list the extras, and name the remedy for each failure."""
    from culens.ui.canvas.diagnosis import diagnose

    findings = dataclasses.asdict(diagnose())
    if as_json:
        print(json.dumps(findings, indent=2))
        return
    extras = findings["extras"]
    findings["extras"] = ", ".join(name for name in extras if extras[name])
    if missing := [_NAMES.get(name, name) for name in extras if not extras[name]]:
        findings["missing"] = (
            f'{", ".join(missing)}; add one as in: pip install ".[{missing[-1].split()[0]}]"'
        )
    titles = {
        "gpu": "GPU",
        "nvrtc": "NVRTC",
        "gl_renderer": "GL renderer",
        "gl_version": "GL version",
    }
    for key, value in findings.items():
        if value or key not in ("reason", "remedy"):
            print(f"{titles.get(key, key.title()):<13}{value or 'none'}")
