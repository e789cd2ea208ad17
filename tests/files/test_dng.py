"""What a DNG's tags ask for, and raw files that cannot be developed."""

import io
import struct

import numpy as np
import PIL.Image
import pytest
import tifffile

import culens
from culens.files.channels import upright
from culens.files.codecs.boxes import packed
from culens.files.metadata import exif
from culens.files.reading import read_frames, sensor_of
from culens.model.errors import FileError
from culens.model.temperature import as_shot
from tests.support.lenses import BODY, ZOOM
from tests.support.raw_files import write_dng

pytest.importorskip("rawpy")
HEIGHT, WIDTH = 96, 128
Y, X = np.indices((HEIGHT, WIDTH)) + 0.5
GREY = np.full((HEIGHT, WIDTH), 0.4)
STORED, LINEAR, FINAL = 51008, 51009, 51022
CROP = [(50719, "I", 2, (9, 5)), (50720, "I", 2, (101, 80))]
IN_CROP = np.s_[5:85, 9:110]
INNER = np.s_[6:-6, 6:-6]


def rationals(number, values, kind="2i"):
    values = np.ravel(values)
    return number, kind, len(values), [n for it in values for n in (round(it * 1e4), 10_000)]


def opcodes(tag, *listed, flags=0):
    rows = (struct.pack(">4I", kind, 0x01030000, flags, len(own)) + own for kind, own in listed)
    content = struct.pack(">I", len(listed)) + b"".join(rows)
    return tag, 7, len(content), content


def area(top=0, left=0, pitch=1, plane=0, planes=1):
    return struct.pack(">8I", top, left, HEIGHT, WIDTH, plane, planes, pitch, pitch)


@pytest.fixture
def save(tmp_path):
    def save(levels, *tags, is_mosaic=True, is_dng=True, **options):
        """Floats become 16 bits, unless they are float16 or float32."""
        is_mosaic = is_mosaic and levels.ndim == 2
        has_pattern = is_mosaic or 33422 in [tag[0] for tag in tags]
        levels = np.rint(levels * 65535).astype("u2") if levels.dtype == float else levels
        tags += ((50706, "B", 4, (1, 7, 0, 0)),) * is_dng
        tags += ((33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))) * is_mosaic
        kind, path = "rgb" if levels.ndim == 3 else "minisblack", tmp_path / "a.dng"
        tifffile.imwrite(path, levels, photometric=kind, extratags=tags, metadata=None, **options)
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags[262].overwrite(32803 if has_pattern else 34892)
        return path

    return save


def light(path, **settings):
    return culens.read(path, raw=culens.SourceSettings(raw="linear", **settings)).pixels


def undeveloped(path):
    return next(read_frames(path))


JPEG_XL = {"compression": 52546, "tile": (32, 64), "compressionargs": {"lossless": True}}


@pytest.mark.parametrize("kind", ["bayer", "grey", "rgb"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [(float, {}), (float, JPEG_XL), ("f2", JPEG_XL), ("f4", {"compression": 8, "byteorder": ">"})],
)
def test_each_kind_of_samples_gives_its_light_in_the_default_crop(save, kind, dtype, options):
    ramp = 0.1 + X / 200 + Y / 1000
    levels = np.dstack([ramp] * 3) if kind == "rgb" else ramp
    found = light(save(levels.astype(dtype), *CROP, is_mosaic=kind == "bayer", **options))
    assert found.shape == (80, 101, 3)[: 2 + (kind != "grey")]
    assert np.abs(np.atleast_3d(found) - ramp[IN_CROP][..., None])[INNER].max() < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"compression": 7, "compressionargs": {"lossless": True, "outcolorspace": "rgb"}},
        {"compression": 34892, "compressionargs": {"level": 100, "outcolorspace": "rgb"}},
    ],
)
def test_a_linear_file_in_jpeg_gets_its_table_once(save, options):
    levels = np.full((HEIGHT, WIDTH, 3), (200, 100, 50), "u1")
    table = 50712, "H", 256, [n * n for n in range(256)]
    path = save(levels, table, (50717, "H", 3, [65025] * 3), tile=(48, 64), **options)
    assert light(path) == pytest.approx((levels / 255) ** 2, abs=0.005)


def test_x_trans_gets_the_gains_too_and_loses_hot_samples(save):
    pattern = [int(each) for each in "110112112110201021112110110112021201"]
    tags = (33421, "H", 2, (6, 6)), (33422, "B", 36, pattern), (50708, "s", 0, "Box")
    vignette = opcodes(FINAL, (3, struct.pack(">7d", 1, 0, 0, 0, 0, 0.5, 0.5)))
    squares = ((np.indices((540, 540)) - 269.5) ** 2).sum(axis=0) / (2 * 270**2)
    levels = 0.4 / (1 + squares)
    levels[100:400:37, 100:400:41] = 1
    path = save(levels, vignette, *tags, is_mosaic=False)
    assert light(path)[INNER] == pytest.approx(0.4, abs=4e-3)


def test_interleaved_rows_and_columns_are_put_in_order(save):
    mosaic = np.random.default_rng(0).integers(0, 60000, GREY.shape, "u2")
    fields = np.block([[mosaic[y::2, x::2] for x in (0, 1)] for y in (0, 1)])
    path = save(fields, (50975, "H", 1, 2), (52547, "H", 1, 2), **JPEG_XL)
    assert np.array_equal(sensor_of(undeveloped(path)).samples, mosaic)


def test_levels_count_from_the_active_area_after_the_table(save):
    blacks, rows = np.array([[1000, 1200], [1400, 1600]]), 3.0 * np.arange(HEIGHT)
    linear = np.tile(blacks, (48, 64)) + rows[:, None] + 0.4 * (40_000 - 1600 - rows.max())
    tags = [(50829, "H", 4, (3, 5, 3 + HEIGHT, 5 + WIDTH)), (50713, "H", 2, (2, 2))]
    tags += [rationals(50714, blacks, "2I"), rationals(50716, rows), (50717, "H", 1, 40_000)]
    tags += [(50712, "H", 30_000, [*range(0, 60_000, 2)])]
    stored = np.pad(np.rint(linear / 2).astype("u2"), ((3, 2), (5, 1)))
    assert light(save(stored, *tags)) == pytest.approx(np.dstack([GREY] * 3), abs=2e-4)


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_gain_maps_even_out_each_colour(save, orientation):
    """Each place of the mosaic has its own slope, across or down."""
    slopes, listed, mosaic = [(1, 0), (0.5, 0.5), (0.5, 0.5), (0, 2)], [], GREY.copy()
    for (row, column), (across, down) in zip(np.ndindex(2, 2), slopes, strict=True):
        table = 1 + np.add.outer(np.linspace(0, down, 4), np.linspace(0, across, 5))
        grid = struct.pack(">2I4dI", 4, 5, 1 / 3, 1 / 4, 0, 0, 1)
        listed.append((9, area(row, column, 2) + grid + table.astype(">f4").tobytes()))
        place = np.s_[row::2, column::2]
        mosaic[place] /= (1 + across * X / WIDTH + down * Y / HEIGHT)[place]
    path = save(mosaic, opcodes(LINEAR, *listed), *CROP, (274, "H", 1, orientation))
    assert light(path) == pytest.approx(0.4, abs=1e-3)


def test_a_radial_vignette_is_removed_once_though_lensfun_knows_the_lens(save):
    squares = ((X - 0.4 * WIDTH) ** 2 + (Y - 48) ** 2) / ((0.6 * WIDTH) ** 2 + 48**2)
    vignette = opcodes(FINAL, (3, struct.pack(">7d", 0.5, 0.3, 0, 0, 0.1, 0.4, 0.5)))
    tags = (271, "s", 0, "Canon"), (272, "s", 0, "Canon PowerShot G12"), rationals(37386, 6.1, "2I")
    mosaic = GREY / (1 + 0.5 * squares + 0.3 * squares**2 + 0.1 * squares**5)
    path = save(mosaic, vignette, *tags, rationals(33437, 2.8, "2I"), *CROP)
    assert light(path) == pytest.approx(0.4, abs=2e-3)
    assert exif.camera_facts(undeveloped(path))["Aperture"] == "f/2.8"


@pytest.mark.parametrize("orientation", [1, 5, 8])
def test_a_warp_moves_each_plane_as_the_specification_says(save, orientation):
    planes = [(0.95 + 0.01 * at, 0.04, -0.02, 0.01, 0.004, -0.006) for at in range(3)]
    content = struct.pack(">I20d", 3, *np.ravel(planes), 0.45, 0.52)
    ramp = lambda x, y: 0.05 + x / 300 + y / 250  # noqa: E731
    tags = opcodes(FINAL, (1, content)), *CROP, (274, "H", 1, orientation)
    path = save(np.dstack([ramp(X, Y)] * 3), *tags)
    left, top = 0.45 * WIDTH, 0.52 * HEIGHT
    unit, wanted = np.hypot(WIDTH - left, top), []
    x, y = (X - left) / unit, (Y - top) / unit
    for *radial, kt0, kt1 in planes:
        scale = np.polyval(radial[::-1], square := x * x + y * y)
        across = scale * x + kt0 * 2 * x * y + kt1 * (square + 2 * x * x)
        down = scale * y + kt1 * 2 * x * y + kt0 * (square + 2 * y * y)
        wanted.append(ramp(left + unit * across, top + unit * down)[IN_CROP])
    wanted = upright(np.dstack(wanted), orientation)
    assert np.abs(light(path) - wanted)[INNER].max() < 4e-4  # a ninth of a pixel
    assert np.abs(light(path, lens="none") - wanted)[INNER].max() > 4e-3


def test_bad_samples_are_mended(save):
    mosaic = np.where((Y + X) % 2, 20_000, 30_000).astype("u2")
    broken = mosaic.copy()
    broken[0, 0] = broken[10, 11] = broken[10, 13] = 7
    broken[40, 41] = broken[50:56, 60:65] = broken[:, 90] = 60_000
    boxes = 50, 60, 56, 65, 0, 90, HEIGHT, 91
    listed = (4, struct.pack(">2I", 7, 0)), (5, struct.pack(">13I", 0, 1, 2, 40, 41, *boxes))
    sensor = sensor_of(undeveloped(save(broken, opcodes(STORED, *listed))))
    assert np.array_equal(sensor.samples, mosaic)


def test_values_are_mapped_plane_by_plane(save):
    table = np.rint(65535 * np.linspace(0, 1, 65536) ** 2).astype(">u2").tobytes()
    listed = (
        (8, area(plane=0) + struct.pack(">I3d", 2, 0.1, 0, 1)),
        (7, area(plane=1) + struct.pack(">I", 65536) + table),
        (12, area(plane=2) + struct.pack(f">I{HEIGHT}f", HEIGHT, *Y[:, 0] / 100)),
        (11, area(plane=2) + struct.pack(f">I{WIDTH}f", WIDTH, *X[0] / 1000)),
    )
    found = light(save(np.dstack([GREY] * 3), opcodes(LINEAR, *listed)))
    wanted = np.dstack([GREY**2 + 0.1, GREY**2, GREY * Y / 100 + X / 1000])
    assert found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    ("listed", "flags", "warning"),
    [
        ((99, b""), 1, ""),
        ((99, b""), 0, "it asks for a correction (opcode 99) that culens lacks"),
        ((9, bytes(40)), 0, "one of its corrections is damaged, and is left out"),
        ((1, struct.pack(">I8d", 1, *[np.nan] * 8)), 0, "one of its corrections is damaged"),
    ],
)
def test_an_opcode_that_cannot_be_applied_is_named(save, listed, flags, warning):
    path = save(GREY, opcodes(FINAL, listed, flags=flags))
    said = undeveloped(path)._metadata.warning
    assert (bool(said), warning in said) == (bool(warning), True)
    assert light(path) == pytest.approx(0.4, abs=1e-4)


def test_the_light_is_found_between_two_calibrations(save):
    warm = [[0.95, -0.45, 0.03], [-0.36, 1.32, 0.31], [0, 0.05, 0.8]]
    cool = [[0.69, -0.25, -0.05], [-0.39, 1.2, 0.2], [-0.05, 0.15, 0.6]]
    tags = [rationals(50721, warm), (50778, "H", 1, 17), rationals(50722, cool)]
    tags += [(50779, "H", 1, 21), rationals(50727, [2, 1, 1], "2I"), rationals(50730, 1.5)]
    x, y = 0.4476, 0.4074  # illuminant A
    neutral = np.multiply([2, 1, 1], np.dot(warm, [x, y, 1 - x - y]))
    for white in rationals(50728, neutral, "2I"), rationals(50729, [x, y], "2I"):
        sensor = sensor_of(undeveloped(save(GREY, *tags, white)))
        assert sensor.neutral == pytest.approx(neutral / neutral[1], rel=5e-3)
        assert as_shot(sensor).temperature == pytest.approx(2856, abs=15)
        assert sensor.baseline_exposure == 1.5
    assert sensor_of(undeveloped(save(GREY, *tags, rationals(51044, 24)))).baseline_exposure == 1


def test_a_raw_files_lens_is_corrected_once_unless_it_is_turned_off(save):
    pytest.importorskip("lensfunpy")
    tags = (271, "s", 0, "Canon"), (272, "s", 0, BODY), rationals(37386, 24, "2I")
    path = save(GREY / 4, *tags, rationals(33437, 4, "2I"), rationals(50736, [24, 105, 4, 4], "2I"))
    assert light(path) == pytest.approx(0.1, abs=1e-4)  # Canon has two such lenses
    named = culens.read(path, raw=culens.SourceSettings(raw="linear", lens=f"Canon {ZOOM}"))
    assert named.pixels[0, 0, 1] > 0.3 > 0.101 > named.pixels[48, 64, 1]
    tags = (271, "s", 0, "Canon"), (272, "s", 0, "Canon PowerShot G2"), rationals(37386, 7, "2I")
    image = culens.read(path := save(X / 200, *tags), raw="linear")
    assert np.abs(image.pixels - light(path, lens="off")).max() > 0.002
    assert np.array_equal(culens.apply(image, "lens_correction:lens=auto"), image)
    path = save(X / 200, *tags, software="DxO PureRAW 4")
    assert np.array_equal(light(path), light(path, lens="off"))


def jpeg(size, **tags):
    PIL.Image.new("RGB", size, "teal").save(file := io.BytesIO(), "JPEG", **tags)
    return file.getvalue()


def preview_size(path):
    return next(read_frames(path, raw="preview")).pixels.shape[1::-1]


@pytest.mark.parametrize("preview", ["none", "jpeg"])
@pytest.mark.parametrize("lost", [10, 10_000, 2 * HEIGHT * WIDTH + 150])
def test_a_cut_file_says_so_and_keeps_its_preview(tmp_path, capfd, preview, lost):
    path = write_dng(tmp_path / "a.dng", np.dstack([GREY] * 3), preview=preview, orientation=6)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(FileError, match=r"a\.dng: the file is cut off$"):
        culens.read(path)
    assert preview_size(path) == (HEIGHT // 2, WIDTH // 2)
    assert capfd.readouterr().err == ""


def test_an_unknown_camera_is_named_and_keeps_its_preview(tmp_path):
    (tags := PIL.Image.Exif()).update({271: "Canon", 272: "Canon EOS R99"})
    whole = packed(b"ftyp", b"crx \0\0\0\1crx isom") + packed(b"CMT1", tags.tobytes()[6:])
    whole += packed(b"mdat", jpeg((16, 12)) + jpeg((64, 48)) + bytes(1000))
    path = tmp_path / "a.cr3"
    for data, reason in (
        (whole, "does not know the camera Canon EOS R99 or"),
        (whole[:-9], "cut off$"),
    ):
        path.write_bytes(data)
        with pytest.raises(FileError, match=reason):
            culens.read(path)
        assert preview_size(path) == (64, 48)


def test_a_camera_whose_colours_are_unknown_opens_with_a_warning(save):
    path = save(GREY, (271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON Q 1"), is_dng=False)
    assert "the camera NIKON Q 1, so its colours may be off" in undeveloped(path)._metadata.warning
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(FileError, match=r"the file is cut off$"):
        culens.read(path)
