import json

import pytest
from typer.testing import CliRunner

from culens.cli.commands import commands
from culens.engine.cuda import compiler
from culens.interop.lending import LendableBuffer
from culens.ui.canvas import diagnosis
from culens.ui.canvas.trial import try_opengl


def doctor(*arguments):
    result = CliRunner().invoke(commands, ["doctor", *arguments])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if arguments else result.stdout


def test_without_a_card_the_route_is_the_cpu(no_card):
    found = doctor("--json")
    assert (found["route"], found["reason"]) == ("CPU", "no NVIDIA driver was found")
    assert float(found["gl_version"][:3]) >= 3.3
    assert "install its driver" in found["remedy"]


def test_without_a_display_it_points_to_apply(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    printed = doctor()
    assert "Route        none\nReason       there is no display\n" in printed
    assert "`culens apply` needs none" in printed


def test_failed_sharing_is_explained(qapp, interop, monkeypatch):
    monkeypatch.setattr(diagnosis, "_try_opengl", lambda: try_opengl() | {"renderer": "Mesa Intel"})
    monkeypatch.setattr("platform.release", lambda: "6.8.0")
    assert doctor("--json")["route"] == "zero copy"
    with monkeypatch.context() as patch:
        patch.setattr(LendableBuffer, "read_into", lambda *_: None)
        assert doctor("--json")["reason"] == "OpenGL does not see what CUDA writes"
    interop.failures["cuGraphicsGLRegisterBuffer"] = "CUDA_ERROR_OPERATING_SYSTEM"
    found = doctor("--json")
    assert found["route"] == "host copy"
    assert "OpenGL does not run on the NVIDIA card" in found["reason"]
    assert "__NV_PRIME_RENDER_OFFLOAD=1" in found["remedy"]


def test_a_kernel_is_compiled_launched_and_checked(device, monkeypatch):
    monkeypatch.setattr(diagnosis, "_try_opengl", dict)
    assert doctor("--json")["kernel"] == "ok"
    with monkeypatch.context() as patch:
        patch.setattr(device, "download", lambda array, *_: array.fill(0))
        found = doctor("--json")
    assert (found["route"], found["reason"]) == (None, "a kernel gives a wrong result")
    monkeypatch.setattr(compiler, "_OPTIONS", ("--unheard-of",))
    found = doctor("--json")
    assert "--unheard-of" in found["reason"]
    assert "--engine cpu" in found["remedy"]


def test_extras_are_listed_with_the_way_to_add_one(monkeypatch):
    monkeypatch.setattr(diagnosis, "_try_opengl", dict)
    monkeypatch.setattr(
        diagnosis, "find_spec", {"av", "dask", "pycuda", "safetensors"}.__contains__
    )
    assert doctor().splitlines()[-2:] == [
        "Extras       cuda, dask, select, video",
        'Missing      heif, raw; add one as in: pip install ".[raw]"',
    ]


@pytest.mark.gpu
def test_a_card_that_draws_the_screen_shares_its_memory():
    found = doctor("--json")
    assert (found["route"], found["reason"], found["remedy"]) == ("zero copy", None, None)
    assert all(found[key] for key in ("gpu", "driver", "nvrtc", "gl_renderer"))
