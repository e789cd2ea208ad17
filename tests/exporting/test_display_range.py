"""Shallow files get what the window shows, and deep ones the values."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

import culens
from culens.render.sources import SequenceSource
from culens.render.thumbnails import thumbnail
from tests.files.pictures import (
    difference,
    exported,
    frames_of,
    needs,
    skip_unless_writable,
    srgb_light,
    srgb_values,
)
from tests.support.hdr import HLG, LIGHT, PQ, save_hdr

RAMP = np.tile(np.linspace(0, 1, 64), (16, 1))
# The first page is a quarter as bright as the last.
PAGES = np.rint([RAMP * top for top in (1000, 2000, 2000, 3000, 4000)]).astype(np.uint16)


@pytest.fixture
def source(tmp_path):
    return save_hdr(tmp_path / "a.png")


def shown(path, *steps, **options):
    target, _ = exported(path, "shown.png", *steps, depth=8, overwrite=True, **options)
    return culens.read(target).pixels.astype(int)


def test_the_tone_map_keeps_midtones_and_hues_and_ends_at_the_peak(source, tmp_path):
    pixels, is_low = shown(source), LIGHT.max(axis=2) <= 0.5
    assert np.abs(pixels - srgb_values(LIGHT) * 255)[is_low].max() <= 0.6
    assert (np.diff(pixels[0, :, 0]) > 0).all()
    assert pixels[0, -1].tolist() == [255] * 3
    red, green, blue = srgb_light(pixels[8, 32:] / 255).T
    assert np.allclose((green - blue) / (red - blue), 1 / 3, atol=0.01)
    # With no declared peak, there is room for PQ's 10,000 nits.
    assert 240 < shown(save_hdr(tmp_path / "b.png", nits=0))[0, -1, 0] < 250


def test_every_shallow_picture_has_that_one_tone_map(source, tmp_path):
    wanted, image = shown(source), culens.read(source)
    assert "tone mapped" in culens.write(tmp_path / "b.bmp", culens.apply(image, "flip"))[0]
    assert difference(culens.read(tmp_path / "b.bmp").pixels, wanted[:, ::-1]) == 0
    assert difference(thumbnail(image, (), 64), wanted) == 0
    deep = culens.read(exported(source, "c.png", srgb=True)[0])
    assert difference(np.rint(deep.pixels / 257), wanted) <= 1
    assert np.abs(shown(source, long_edge=32)[0] - wanted[0, ::2]).max() <= 4


def test_a_tone_map_step_is_not_mapped_again(source):
    step, grey = "tone_map:operator=reinhard", LIGHT[0, :, 0]
    assert np.abs(shown(source, step)[0, :, 0] - srgb_values(grey / (1 + grey)) * 255).max() < 0.6
    assert difference(shown(source, step + ",opacity=0"), shown(source)) == 0


@pytest.mark.parametrize(
    ("suffix", "transfer", "error"),
    [(".png", PQ, 0), (".png", HLG, 0), (".jxl", HLG, 0), (".avif", PQ, 0.02)],
)
def test_hdr_stays_hdr_with_its_peak(tmp_path, suffix, transfer, error):
    skip_unless_writable(suffix)
    before = culens.read(source := save_hdr(tmp_path / "a.png", transfer=transfer))
    path, losses = exported(source, "b" + suffix, quality=100, strip=True)
    after = culens.read(path)
    assert np.allclose(after.pixels, before.pixels, rtol=error, atol=0)
    assert after._metadata.display_range == before._metadata.display_range
    assert not [loss for loss in losses if "12 bits" not in loss]


def test_hdr_is_replaced_in_place(source):
    before = culens.read(source).pixels
    assert culens.export(source, source, "flip", overwrite=True) == ()
    assert np.array_equal(culens.read(source).pixels, before[:, ::-1])


def test_linear_files_are_clipped_as_ever(source):
    path, _ = exported(source, "b.exr")
    assert np.abs(shown(path) - srgb_values(LIGHT.clip(0, 1)) * 255)[0].max() < 0.6


@needs("av")
def test_hdr_video_is_tone_mapped_where_it_does_not_stay_hdr(source, tmp_path):
    culens.write_video(film := tmp_path / "a.mkv", [culens.read(source)] * 2, codec="ffv1")
    assert np.allclose(culens.read(film).pixels, culens.read(source).pixels, rtol=1e-3)
    wanted = shown(film, frame=1)[:4]
    for name, options in ("b.mp4", {"codec": "h264"}), ("c.mp4", {"srgb": True}), ("d.gif", {}):
        assert "tone mapped" in " ".join(culens.export(film, tmp_path / name, **options))
        assert difference(culens.read(tmp_path / name).pixels[:4, :, :3], wanted) <= 4


def test_all_pages_share_one_range(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PAGES)
    wanted = PAGES / 4000 * 255
    pages = [each.pixels for each in frames_of(exported(path, "b.tif", depth=8)[0])]
    assert np.abs(pages - wanted).max() < 0.6
    assert np.abs(shown(path, frame=1) - wanted[1]).max() < 0.6
    culens.write(tmp_path / "c.bmp", culens.apply(culens.read(path), "median"))
    assert np.abs(culens.read(tmp_path / "c.bmp").pixels - wanted[0]).max() < 0.6
    assert np.array_equal([each.pixels for each in frames_of(exported(path, "d.tif")[0])], PAGES)


@needs("av")
def test_numbered_files_share_one_range_also_in_a_video(tmp_path):
    for number, page in enumerate(PAGES):
        tifffile.imwrite(tmp_path / f"a.{number}.tif", page)
    source = SequenceSource(sorted(tmp_path.iterdir()))
    assert source.frame(1)._metadata.display_range == (0, 4000 / 65535)
    culens.export(tmp_path / "a.%d.tif", tmp_path / "b.mp4", codec="hevc", quality=100)
    tops = [each.pixels[:, -1].mean() / 65535 for each in culens.frames(tmp_path / "b.mp4")]
    assert np.allclose(tops, PAGES.max(axis=(1, 2)) / 4000, atol=0.02)


def test_floats_beyond_white_get_their_range_in_integers(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.float32(RAMP * 300 - 20))
    assert np.abs(culens.read(exported(path, "b.png")[0]).pixels - RAMP * 65535).max() < 1


def test_values_that_a_program_has_spread_are_not_stretched_again(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PAGES[-1])
    culens.write(tmp_path / "b.png", replace(culens.read(path), pixels=PAGES[-1] * 16), depth=8)
    assert np.abs(culens.read(tmp_path / "b.png").pixels - PAGES[-1] / 257 * 16).max() < 0.6
