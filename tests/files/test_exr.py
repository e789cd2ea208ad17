"""An EXR's windows, layers and light."""

import struct

import numpy as np
import pytest
import tifffile

import culens
from tests.files.pictures import difference, exported, noise

OpenEXR = pytest.importorskip("OpenEXR")
LIGHT = noise(3, np.float32, (20, 30)) * 4
PLANES = {name: LIGHT[..., index].copy() for index, name in enumerate("RGB")}


def written(path, planes, **header):
    OpenEXR.File(header, dict(planes)).write(str(path))
    return path


def opened(path, part=0):
    found = OpenEXR.File(str(path), separate_channels=True).parts[part]
    return found.header, {name: channel.pixels for name, channel in found.channels.items()}


def window(left, top, right, bottom):
    return np.int32([left, top]), np.int32([right, bottom])


@pytest.mark.parametrize(
    ("step", "data", "display", "aspect"),
    [
        ("exposure", (7, -2, 36, 17), (1, 1, 60, 40), 2),
        ("crop:x=5,y=3,width=10", (12, 1, 21, 17), (1, 1, 60, 40), 2),
        ("flip", (25, -2, 54, 17), (1, 1, 60, 40), 2),
        ("resize:scale=2", (13, -5, 72, 34), (1, 1, 120, 80), 2),
        ("rotate", (24, 7, 43, 36), (1, 1, 40, 60), 0.5),
    ],
)
def test_windows_and_aspect_follow_the_stack(tmp_path, step, data, display, aspect):
    windows = {"dataWindow": window(7, -2, 36, 17), "displayWindow": window(1, 1, 60, 40)}
    source = written(tmp_path / "a.exr", PLANES, pixelAspectRatio=2.0, owner="Kai", **windows)
    path, losses = exported(source, "b.exr", step)
    header, _ = opened(path)
    assert [tuple(np.ravel(header[key])) for key in windows] == [data, display]
    assert (header["pixelAspectRatio"], header["owner"], losses) == (aspect, "Kai", ())
    assert "display window" in exported(source, "b.tif")[1][0]


def test_other_layers_come_along_or_are_named(tmp_path):
    others = {"depth.Z": PLANES["G"] * 50, "id": noise(1, np.uint32, (20, 30)) + np.uint32(1)}
    source = written(tmp_path / "a.exr", PLANES | others, focus=2.5)
    path, losses = exported(source, "b.exr", "exposure:stops=1", "crop:x=4", "rotate")
    header, planes = opened(path)
    assert all(np.array_equal(planes[name], np.rot90(others[name][:, 4:], -1)) for name in others)
    assert difference(planes["R"], 2 * np.rot90(PLANES["R"][:, 4:], -1)) < 1e-5
    assert (header["focus"], losses) == (2.5, ())
    assert opened(exported(source, "c.exr", strip=True)[0])[1].keys() == planes.keys()
    for name, steps in ("d.exr", ["resize:scale=0.5"]), ("d.tif", []):
        (loss,) = exported(source, name, *steps)[1]
        assert "depth.Z, id" in loss


@pytest.mark.parametrize(
    "names", [["Z"], ["Y"], ["View.Combined.R", "View.Combined.G", "View.Combined.B"]]
)
def test_channels_keep_their_names(tmp_path, names):
    source = written(tmp_path / "a.exr", dict.fromkeys(names, PLANES["R"]))
    assert opened(exported(source, "b.exr", "median")[0])[1].keys() == set(names)


def test_every_part_is_written(tmp_path):
    parts = [OpenEXR.Part({}, {"Y": PLANES[name]}, f"{name} eye") for name in "RG"]
    OpenEXR.File(parts).write(str(tmp_path / "a.exr"))
    path, losses = exported(tmp_path / "a.exr", "b.exr", "flip")
    header, planes = opened(path, part=1)
    assert (header["name"], losses) == ("G eye", ())
    assert np.array_equal(planes["Y"], PLANES["G"][:, ::-1])


@pytest.mark.parametrize("step", ["gaussian_blur", "box_blur:radius=12", "unsharp_mask"])
def test_light_without_alpha_is_filtered_like_any_other(tmp_path, step):
    alpha = np.zeros((20, 30), np.float32)
    alpha[:, :4] = 1
    path, losses = exported(written(tmp_path / "a.exr", PLANES | {"A": alpha}), "b.exr", step)
    planes, expected = opened(path)[1], culens.apply(LIGHT, step, engine="cpu")
    assert difference(np.dstack([planes[name] for name in "RGB"]), expected) < 1e-5
    assert (planes["A"][:, -5:].max(), losses) == (0, ())
    assert "light where alpha is 0" in exported(tmp_path / "a.exr", "b.tif")[1][0]


def test_a_filter_makes_no_light_where_there_was_nothing(tmp_path):
    nothing = dict.fromkeys("RGBA", np.zeros((4, 4), np.float32))
    assert (
        opened(exported(written(tmp_path / "a.exr", nothing), "b.exr", "invert")[0])[1]["R"].max()
        == 0
    )


@pytest.mark.parametrize("values", [np.full((4, 5), 7, "f4"), noise(3, np.float32), noise(1, "f2")])
def test_floats_without_a_profile_keep_their_numbers(tmp_path, values):
    tifffile.imwrite(tmp_path / "a.tif", values)
    path, losses = exported(tmp_path / "a.tif", "b.exr", strip=True)
    assert (np.array_equal(culens.read(path).pixels, values), losses) == (True, ())
    assert np.array_equal(tifffile.imread(exported(path, "c.tif")[0]), values)
    culens.write(tmp_path / "d.exr", values)
    assert np.array_equal(culens.read(tmp_path / "d.exr").pixels, values)


def test_luminance_and_subsampled_chroma(tmp_path):
    def attribute(name, kind, value):
        return b"%b\0%b\0%b" % (name, kind, struct.pack("<I", len(value))) + value

    (width, height), colour = (8, 4), np.array([0.9, 0.3, 0.1])
    brightness = np.arange(1, width + 1)
    luminance = colour @ (0.2126, 0.7152, 0.0722)
    samplings = {b"BY": 2, b"RY": 2, b"Y": 1}
    channels = b"".join(name + struct.pack("<xI4xii", 1, by, by) for name, by in samplings.items())
    box, one = struct.pack("<4i", 0, 0, width - 1, height - 1), struct.pack("<f", 1)
    header = b"v/1\1\2\0\0\0" + b"".join(
        attribute(*each)
        for each in [
            (b"channels", b"chlist", channels + b"\0"),
            (b"compression", b"compression", b"\0"),
            (b"dataWindow", b"box2i", box),
            (b"displayWindow", b"box2i", box),
            (b"lineOrder", b"lineOrder", b"\0"),
            (b"pixelAspectRatio", b"float", one),
            (b"screenWindowCenter", b"v2f", bytes(8)),
            (b"screenWindowWidth", b"float", one),
        ]
    )
    chroma = np.repeat(colour[[2, 0]] / luminance - 1, width // 2).astype("<f2").tobytes()
    lines = [
        chroma * (y % 2 == 0) + (brightness * luminance).astype("<f2").tobytes()
        for y in range(height)
    ]
    rows = [struct.pack("<ii", y, len(line)) + line for y, line in enumerate(lines)]
    offsets = np.cumsum([len(header) + 1 + 8 * height, *map(len, rows[:-1])]).astype("<u8")
    (tmp_path / "a.exr").write_bytes(header + b"\0" + offsets.tobytes() + b"".join(rows))
    expected = np.broadcast_to(brightness[:, None] * colour, (height, width, 3))
    assert np.allclose(culens.read(tmp_path / "a.exr").pixels, expected, rtol=4e-3)
    assert opened(exported(tmp_path / "a.exr", "b.exr")[0])[1].keys() == {*"RGB"}
