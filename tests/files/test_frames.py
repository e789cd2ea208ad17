"""Pages and animations, in and out."""

import struct
import zlib

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest
import tifffile

import culens
from culens.files.metadata.png_chunks import SIGNATURE
from tests.files.pictures import (
    difference,
    exported,
    frames_of,
    moving_frames,
    needs_codecs,
    noise,
    png_chunk,
    save_frames,
    skip_unless_writable,
)

DURATIONS = [40, 70, 300, 1500]


def by_pillow(path, mode):
    frames = PIL.ImageSequence.Iterator(PIL.Image.open(path))
    return zip(
        *((np.array(each.convert(mode)), each.info["duration"]) for each in frames), strict=True
    )


def seen(pixels):
    return pixels * (pixels[..., 3:] > 0) if pixels.shape[2] == 4 else pixels


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
@pytest.mark.parametrize("target", ["webp", "gif", "png", "avif"])
@pytest.mark.parametrize("suffix", ["webp", "png"])
def test_every_frame_is_written_with_its_duration(tmp_path, suffix, target, mode):
    frames = moving_frames(channels=len(mode))
    frames[2] = frames[1].copy()
    frames[2][5:9, 7:11, :3] = 80
    source = save_frames(
        tmp_path / f"a.{suffix}", frames, duration=DURATIONS, loop=3, lossless=True
    )
    path, losses = exported(source, f"b.{target}", "flip", quality=100)
    pictures, durations = by_pillow(path, mode)
    assert (list(durations), losses) == (DURATIONS, ())
    for picture, own, frame in zip(pictures, frames_of(path), frames, strict=True):
        assert difference(seen(picture), seen(frame[:, ::-1])) <= 2 * (target == "avif")
        assert np.array_equal(seen(own.pixels)[..., : len(mode)], seen(picture))
    assert target == "avif" or culens.read(path)._metadata.plays == 3


@pytest.mark.parametrize("target", ["webp", "gif", "png"])
def test_frames_that_a_filter_makes_equal_stay_frames(tmp_path, target):
    source = save_frames(tmp_path / "a.gif", moving_frames(), duration=DURATIONS)
    path, _ = exported(source, f"b.{target}", "brightness_contrast:brightness=-1")
    assert list(list(by_pillow(path, "RGB"))[1]) == DURATIONS


@needs_codecs
@pytest.mark.parametrize(
    ("target", "words"),
    [("tif", ""), ("png", "animation"), ("jxl", "animation"), ("avif", "animation")],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_every_page_is_written_at_its_depth(tmp_path, target, words, channels):
    skip_unless_writable(target)
    pages = np.stack(moving_frames(5, channels, np.uint16))
    tifffile.imwrite(tmp_path / "a.tif", pages, software=False)
    path, losses = exported(tmp_path / "a.tif", f"b.{target}", "invert", quality=100)
    assert difference([each.pixels for each in frames_of(path)], ~pages) <= 40 * (target == "avif")
    assert words in losses[-1] if words else losses == ()


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((2, 3, 6, 7), {"photometric": "minisblack"}),
        ((2, 6, 7, 3), {"photometric": "rgb"}),
        ((6, 7, 1), {}),
        ((5, 6, 7), {"photometric": "minisblack", "planarconfig": "separate"}),
        ((6, 7, 5), {"photometric": "minisblack", "planarconfig": "contig"}),
        ((5, 6, 7), {"truncate": True}),
        ((5, 16, 16), {"volumetric": True, "tile": (16, 16, 16)}),
    ],
)
def test_a_stack_keeps_its_shape(tmp_path, shape, settings):
    stack = noise(1, np.uint16, shape)
    tifffile.imwrite(tmp_path / "a.tif", stack, **settings)
    path, losses = exported(tmp_path / "a.tif", "b.tif", "invert")
    assert (np.array_equal(tifffile.imread(path).squeeze(), ~stack.squeeze()), losses) == (True, ())


def test_unlike_pages_stay_pages_and_make_no_animation(tmp_path):
    pages = [noise(), noise(1, np.uint16, (5, 9))]
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for number, page in enumerate(pages):
            file.write(
                page, metadata=None, description=f"sheet {number}", resolution=(100 + number,) * 2
            )
    with tifffile.TiffFile(exported(tmp_path / "a.tif", "b.tif")[0]) as tiff:
        assert np.array_equal(tiff.pages[1].asarray(), pages[1])
        assert (tiff.pages[1].description, tiff.pages[1].resolution) == ("sheet 1", (101, 101))
    path, losses = exported(tmp_path / "a.tif", "b.png")
    assert [each.pixels.shape for each in frames_of(path)] == [pages[0].shape]
    assert ("Only frame 1 of 2" in losses[0], "differ" in losses[1]) == (True, True)


def test_what_a_format_loses_of_an_animation_is_said(tmp_path):
    source = save_frames(tmp_path / "a.png", [noise(4), ~noise(4)], duration=15)
    assert "Only frame 1 of 2" in exported(source, "b.jpg")[1][-1]
    assert "durations" in exported(source, "b.tif")[1][-1]
    harder, slower = exported(source, "b.gif")[1]
    assert ("20 ms" in slower, "partial alpha" in harder) == (True, True)
    (fewer,) = culens.write(tmp_path / "c.gif", noise(size=(40, 40)))
    assert "256 colours" in fewer


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_gif_of_few_colours_is_exact(tmp_path, channels):
    pixels = moving_frames(1, 4)[0][..., {1: 0, 2: [0, 3], 3: [0, 1, 2], 4: [0, 1, 2, 3]}[channels]]
    assert culens.write(tmp_path / "a.gif", pixels) == ()
    written, given = (
        np.array(each.convert("RGBA"))
        for each in (PIL.Image.open(tmp_path / "a.gif"), PIL.Image.fromarray(pixels))
    )
    assert np.array_equal(seen(written), seen(given))


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_the_shortest_delays_are_timed_as_browsers_time_them(tmp_path, suffix):
    source = save_frames(tmp_path / f"a.{suffix}", moving_frames(3), duration=[10, 20, 0])
    for path in source, exported(source, f"b.{suffix}")[0], exported(source, "c.gif")[0]:
        assert [each._metadata.frame_seconds for each in frames_of(path)] == [0.1, 0.02, 0.1]


@pytest.mark.parametrize("order", "<>")
def test_a_stack_with_a_single_directory(tmp_path, order):
    stack = noise(1, np.uint16, (6, 9, 11))
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, truncate=True, byteorder=order)
    assert np.array_equal([each.pixels for each in frames_of(tmp_path / "a.tif")], stack)
    assert np.array_equal(culens.read(tmp_path / "a.tif", frame=4).pixels, stack[4])


@pytest.mark.parametrize("below", [1, 0])
def test_a_thumbnail_is_not_the_picture(tmp_path, below):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(noise()[::4, ::4], subifds=below or None, subfiletype=1)
        file.write(noise())
    (image,) = frames_of(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, noise())


def test_a_stereo_pair_has_two_frames(tmp_path):
    views = [np.full((8, 8, 3), level, np.uint8) for level in (40, 200)]
    frames = frames_of(save_frames(tmp_path / "a.mpo", views))
    assert np.array_equal([each.pixels for each in frames], views)


def animated_png(path, frames, poster=None):
    """Each frame is RGBA pixels, with its left, top, disposal and blending."""

    def data(pixels):
        rows = pixels.astype(pixels.dtype.newbyteorder(">"))
        return zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))

    first, numbers = frames[0][0] if poster is None else poster, iter(range(99))
    chunks = [
        png_chunk(b"IHDR", struct.pack(">IIBB3x", *first.shape[1::-1], 8 * first.itemsize, 6)),
        png_chunk(b"acTL", struct.pack(">II", len(frames), 0)),
        *([] if poster is None else [png_chunk(b"IDAT", data(poster))]),
    ]
    for pixels, left, top, disposal, blending in frames:
        control = next(numbers), *pixels.shape[1::-1], left, top, 1, 20, disposal, blending
        chunks.append(png_chunk(b"fcTL", struct.pack(">5I2H2B", *control)))
        numbered = b"" if pixels is first else struct.pack(">I", next(numbers))
        chunks.append(png_chunk(b"fdAT" if numbered else b"IDAT", numbered + data(pixels)))
    path.write_bytes(SIGNATURE + b"".join(chunks) + png_chunk(b"IEND", b""))
    return path


@pytest.mark.parametrize("has_poster", [False, True])
@pytest.mark.parametrize("dtype", [np.uint8, pytest.param(np.uint16, marks=needs_codecs)])
def test_an_apng_is_composed_as_its_specification_says(tmp_path, dtype, has_poster):
    def row(*pixels):
        return np.rint(np.array([pixels]) * np.iinfo(dtype).max).astype(dtype)

    red, blue, clear = (1, 0, 0, 0.6), (0, 0, 1, 0.2), (0, 0, 0, 0)
    mixed = (0.48 / 0.68, 0, 0.2 / 0.68, 0.68)
    frames = [
        (row(red, red), 0, 0, 0, 1),
        (row(blue), 1, 0, 2, 1),  # over, and then taken back
        (row(blue), 0, 0, 1, 0),  # in its place, and then cleared
        (row(clear), 1, 0, 0, 1),
    ]
    expected = [row(red, red), row(red, mixed), row(blue, red), row(clear, red)]
    poster = row((0, 1, 0, 1), (0, 1, 0, 1)) if has_poster else None
    found = frames_of(animated_png(tmp_path / "a.png", frames, poster))
    assert difference([each.pixels for each in found], expected) <= 1
    assert found[0]._metadata.frame_seconds == 0.05
