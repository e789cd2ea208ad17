"""Pictures that are large enough to be read and written in strips, on several threads."""

import os
import subprocess
import sys
import threading

import cv2
import imagecodecs
import numpy as np
import PIL.Image
import pytest
import simplejpeg
import tifffile

import culens
from culens.assets import SAMPLE
from culens.files.codecs import png_pixels
from culens.files.metadata.png_chunks import SIGNATURE, chunks_of
from culens.filters.framework.strips import workers
from culens.model.errors import FileError

PHOTOGRAPH = cv2.resize(cv2.imread(str(SAMPLE)), (1203, 1001), interpolation=cv2.INTER_AREA)
NOISY = PHOTOGRAPH + np.random.default_rng(0).integers(0, 9, PHOTOGRAPH.shape, np.uint8)
DEEP = cv2.blur(NOISY * np.uint16(257), (2, 2))


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    workers(os.getpid())  # or the pool would keep that size
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 4)


def with_pillow(path):
    with PIL.Image.open(path) as image:
        return np.asarray(image.convert("RGB") if image.mode == "P" else image)


@pytest.mark.parametrize("method", [*png_pixels._QUICK, png_pixels._USUAL, *png_pixels._SLOW])
def test_each_method_of_png_keeps_every_bit(tmp_path, monkeypatch, method):
    monkeypatch.setattr(png_pixels, "_best_method", lambda _: method)
    pixels = np.random.default_rng(0).integers(0, 2**16, (700, 401, 4), np.uint16)
    culens.write(path := tmp_path / "a.png", pixels)
    assert np.array_equal(imagecodecs.spng_decode(path.read_bytes()), pixels)


@pytest.mark.parametrize(
    "pixels",
    [PHOTOGRAPH, NOISY[..., 0], DEEP, PHOTOGRAPH // 64 * 64, np.zeros_like(NOISY)],
    ids=["photograph", "grey", "deep", "flat", "blank"],
)
def test_a_png_is_no_larger_than_opencv_s(tmp_path, pixels):
    culens.write(path := tmp_path / "a.png", pixels)
    assert path.stat().st_size <= len(cv2.imencode(".png", pixels)[1])
    assert np.array_equal(imagecodecs.png_decode(path.read_bytes()), pixels)


@pytest.mark.parametrize("pixels", [NOISY, np.tile(DEEP[..., 0], 2)])
def test_a_png_is_read_in_strips(tmp_path, monkeypatch, pixels):
    heights, decode = [], png_pixels.with_libpng
    monkeypatch.setattr(
        png_pixels, "with_libpng", lambda *given: heights.append(len(decode(*given)))
    )
    (path := tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels, level=1))
    assert np.array_equal(culens.read(path).pixels, pixels)
    assert max(heights) < len(pixels) / 2


@pytest.mark.parametrize(("pixels", "quality"), [(NOISY, 90), (NOISY, 98), (NOISY[..., 0], 90)])
def test_a_jpeg_written_in_strips_has_the_pixels_of_one_piece(tmp_path, pixels, quality):
    culens.write(path := tmp_path / "a.jpg", pixels, quality=quality)
    subsampling = "4:4:4" if quality > 95 or pixels.ndim == 2 else "4:2:0"
    PIL.Image.fromarray(pixels).save(
        whole := tmp_path / "b.jpg", quality=quality, subsampling=subsampling
    )
    assert np.array_equal(with_pillow(path), with_pillow(whole))
    assert whole.stat().st_size < path.stat().st_size < 1.005 * whole.stat().st_size


@pytest.mark.parametrize(("subsampling", "blocks"), [("4:2:0", 76), ("4:2:0", 3), ("4:2:2", 152)])
def test_a_jpeg_with_restarts_is_read_in_strips(tmp_path, monkeypatch, subsampling, blocks):
    path, heights, decode = tmp_path / "a.jpg", [], simplejpeg.decode_jpeg

    def counted(*arguments, **settings):
        heights.append(len(pixels := decode(*arguments, **settings)))
        return pixels

    monkeypatch.setattr(simplejpeg, "decode_jpeg", counted)
    PIL.Image.fromarray(NOISY).save(path, subsampling=subsampling, restart_marker_blocks=blocks)
    assert np.array_equal(culens.read(path).pixels, with_pillow(path))
    assert max(heights) < len(NOISY) / 2


def test_damage_within_a_strip_is_reported(tmp_path):
    culens.write(jpeg := tmp_path / "a.jpg", NOISY)
    data = jpeg.read_bytes()
    marker = data.index(b"\xff\xd3", len(data) // 2)
    jpeg.write_bytes(data[: marker - 500] + data[marker:])
    assert "damaged" in culens.read(jpeg)._metadata.warning
    culens.write(png := tmp_path / "a.png", NOISY)
    *chunks, _, end = chunks_of(png.read_bytes())
    png.write_bytes(b"".join([SIGNATURE, *(chunk.packed() for chunk in [*chunks, end])]))
    with pytest.raises(FileError, match="damaged"):
        culens.read(png)
    culens.write(tiff := tmp_path / "a.tif", NOISY)
    tiff.write_bytes(tiff.read_bytes()[:-900] + bytes(900))
    with pytest.raises(FileError, match="damaged"):
        culens.read(tiff)


@pytest.mark.parametrize(
    ("pixels", "compression", "order"),
    [(NOISY, "lzw", "<"), (DEEP, "zlib", ">"), (DEEP[..., 0] / np.float32(7), "zlib", ">")],
)
def test_a_tiff_of_short_strips(tmp_path, pixels, compression, order):
    settings = {"compression": compression, "byteorder": order, "predictor": True}
    tifffile.imwrite(path := tmp_path / "a.tif", pixels, rowsperstrip=3, **settings)
    assert np.array_equal(culens.read(path).pixels, pixels)


@pytest.mark.parametrize("pixels", [NOISY, NOISY[..., 0]], ids=["colour", "grey"])
def test_a_bmp_is_the_one_that_pillow_writes(tmp_path, pixels):
    culens.write(path := tmp_path / "a.bmp", pixels)
    PIL.Image.fromarray(pixels).save(other := tmp_path / "b.bmp")
    assert path.read_bytes() == other.read_bytes()
    assert np.array_equal(culens.read(path).pixels, pixels)


def test_a_large_picture_is_turned_upright(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", DEEP, extratags=[(274, "H", 1, 8)])
    assert np.array_equal(culens.read(path).pixels, np.rot90(DEEP))


def test_a_gif_is_as_true_as_median_cut_on_all_pixels(tmp_path):
    pixels = PHOTOGRAPH[200:800, 300:900]
    culens.write(path := tmp_path / "a.gif", pixels)
    reference = np.asarray(PIL.Image.fromarray(pixels).quantize().convert("RGB"))
    assert cv2.PSNR(with_pillow(path), pixels) >= cv2.PSNR(reference, pixels)


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_files_work_in_a_forked_child_and_after_the_main_thread(tmp_path):
    script = """
import multiprocessing, threading, culens, cv2, numpy as np
cv2.getNumberOfCPUs = lambda: 4
def work(name):
    for suffix, dtype in (".png", "u2"), (".exr", "f4"), (".tif", "u2"):
        culens.write(name + suffix, pixels := np.ones((900, 900, 3), dtype))
        assert np.array_equal(culens.read(name + suffix).pixels, pixels)
    print(name, flush=True)
work("first")
(child := multiprocessing.get_context("fork").Process(target=work, args=["child"])).start()
child.join()
threading.Thread(target=lambda: (threading.main_thread().join(), work("late"))).start()
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=60)
    assert said.split() == [b"first", b"child", b"late"]


def test_a_file_does_not_wait_for_threads_that_a_filter_holds(tmp_path):
    done = threading.Event()
    busy = [workers(os.getpid()).submit(done.wait, 20) for _ in range(os.cpu_count() + 4)]
    culens.write(tmp_path / "a.png", NOISY)
    done.set()
    assert all(each.result() for each in busy)
