"""An EXR's layers, and a stack's axes."""

import json

import numpy as np
import pytest
import tifffile

import culens
from culens.model.errors import FileError
from tests.support.layered import VALUES, save_layered


@pytest.mark.parametrize(
    ("layer", "channels"),
    [
        ("RGB", ["R", "G", "B"]),
        ("diffuse", ["diffuse.R", "diffuse.G", "diffuse.B"]),
        (" Normal", ["normal.X", "normal.Y", "normal.Z"]),
        ("flow", ["flow.u", "flow.v", None]),
        ("depth", ["depth.Z"]),
        ("Z", ["Z"]),
        ("diffuse.G", ["diffuse.G"]),
    ],
)
def test_a_layer_is_read_by_name(tmp_path, layer, channels):
    pixels = culens.read(save_layered(tmp_path / "a.exr"), layer=layer).pixels
    assert np.ravel(pixels[0, 0]).tolist() == [VALUES.get(name, 0) for name in channels]


def test_parts_are_layers_too_and_a_wrong_name_lists_them(tmp_path):
    path = save_layered(tmp_path / "a.exr", ("left", "right"))
    assert culens.read(path, layer="right").pixels[0, 0, 0] == 1 + VALUES["R"]
    assert culens.read(path, layer="right.depth").pixels[0, 0] == 1 + VALUES["depth.Z"]
    with pytest.raises(FileError, match=r"no layer 'depth'; its layers are left, .*right.depth"):
        culens.read(path, layer="depth")
    culens.write(tmp_path / "a.png", np.zeros((2, 2)))
    with pytest.raises(FileError, match="only EXR"):
        culens.read(tmp_path / "a.png", layer="depth")


def test_the_command_takes_one_layer_and_keeps_the_original(command, tmp_path):
    before = save_layered(tmp_path / "a.exr").read_bytes()
    layers = json.loads(command("info", "a.exr", "--json")[1])["layers"]
    assert layers == ["RGB", "Z", "depth", "diffuse", "flow", "normal"]
    start = "apply", "a.exr", "--layer", "depth", "-f", "exposure:stops=1", "--overwrite", "-o"
    assert command(*start, "b.exr")[0] == 0
    assert culens.read("b.exr").pixels[0, 0] == 2 * VALUES["depth.Z"]
    assert "Only one layer would remain" in command(*start, "a.exr")[2]
    assert (tmp_path / "a.exr").read_bytes() == before


@pytest.mark.parametrize(
    ("kind", "axes", "shape", "wanted"),
    [
        ("imagej", "TZCYX", (2, 3, 4), {"T": 2, "Z": 3, "C": 4}),
        ("imagej", "ZYXS", (5,), {"Z": 5}),
        ("ome", "CTZYX", (2, 5, 6), {"C": 2, "T": 5, "Z": 6}),
        ("ome", "TYXS", (2,), {"T": 2}),
        ("bigtiff", "QYX", (5,), {}),
    ],
)
def test_a_stack_names_its_axes(tmp_path, kind, axes, shape, wanted):
    pixels = np.zeros((*shape, 8, 9, *[3] * ("S" in axes)), np.uint8)
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, photometric=photometric, metadata={"axes": axes}, **{kind: True}
    )
    assert culens.read(tmp_path / "a.tif")._metadata.axes == tuple(wanted.items())
