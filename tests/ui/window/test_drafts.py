"""A JPEG that the card decodes is shown at once, and then gives way to the exact picture."""

import io
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image as Pillow

import culens
from culens.engine.cuda.engine import CudaEngine
from culens.files.decoders import jpeg
from culens.files.options import ExportOptions
from culens.model.errors import NotEnoughMemoryError
from culens.session.image_cache import ImageCache
from tests.filters.pictures import picture
from tests.support.canvas import as_rgba
from tests.support.device_arrays import OnCard
from tests.support.window import wait

MOST_LEVELS = 4


@pytest.fixture
def codec(card, monkeypatch):
    """nvImageCodec, or on the test-only device one that is off by a level."""
    monkeypatch.setattr(jpeg, "_LEAST_DRAFT_PIXELS", 0)
    if card.name != "Emulated card":
        pytest.importorskip("nvidia.nvimgcodec")
        return

    def decode(stream, params):
        return OnCard(card, np.asarray(Pillow.open(io.BytesIO(stream))) ^ 1)

    fake = SimpleNamespace(HW_GPU_ONLY=0, GPU_ONLY=1, HYBRID_CPU_GPU=2, Backend=int)
    fake.DecodeParams, fake.Decoder = dict, lambda *settings: SimpleNamespace(decode=decode)
    monkeypatch.setitem(sys.modules, "nvidia.nvimgcodec", fake)


def save_jpeg(path, orientation=1):
    (exif := Pillow.Exif())[0x0112] = orientation
    Pillow.fromarray(picture(size=(144, 96))).save(path, exif=exif, quality=90, subsampling=0)
    return path


def test_a_draft_is_upright_and_near_the_picture(codec, tmp_path):
    (cache := ImageCache("cuda")).start_drafting()
    for orientation in range(1, 9):
        path = save_jpeg(tmp_path / f"{orientation}.jpg", orientation)
        draft, exact = np.asarray(cache.draft(path)[1]), culens.read(path).pixels
        assert np.abs(draft.astype(int) - exact).max() <= MOST_LEVELS


def test_other_files_and_those_at_hand_get_none(codec, tmp_path, photos):
    (cache := ImageCache("cuda")).start_drafting()
    whole, cut = save_jpeg(tmp_path / "whole.jpg"), tmp_path / "cut.jpg"
    cut.write_bytes(whole.read_bytes()[:-900])
    Pillow.open(whole).convert("L").save(grey := tmp_path / "grey.jpg")
    assert cache.draft(whole)
    cache.read(whole)
    assert [cache.draft(path) for path in (whole, cut, grey, photos[0])] == [None] * 4


def test_a_full_card_leaves_the_file_to_the_host(codec, card, tmp_path, monkeypatch):
    def refuse(byte_count):
        raise NotEnoughMemoryError("the card is full")

    (cache := ImageCache("cuda")).start_drafting()
    CudaEngine(card).free_memory()
    monkeypatch.setattr(card, "allocate", refuse)
    assert cache.draft(save_jpeg(tmp_path / "a.jpg")) is None


def test_an_export_never_takes_the_draft(codec, card, start, photos, tmp_path, monkeypatch):
    user, path = start(photos[0], engine="cuda", stack=["invert"]), save_jpeg(tmp_path / "a.jpg")
    wait(lambda: user.session.browser._cache._on_card)
    read, may_read = ImageCache.read, threading.Event()
    monkeypatch.setattr(ImageCache, "read", lambda *a, **k: may_read.wait(60) and read(*a, **k))
    user.session.browser.open([path])
    wait(lambda: user.document.path == path and user.canvas.pipeline.image is user.document.image)
    wanted, shown = 255 - culens.read(path).pixels, user.canvas.texture_pixels()[..., :3]
    assert user.document.image._metadata.is_draft
    least = card.name == "Emulated card"  # nvImageCodec can hit the exact pixels
    assert least <= np.abs(shown.astype(int) - wanted).max() <= MOST_LEVELS
    user.session.exporter.export(target := tmp_path / "out.png", ExportOptions())
    wait(target.exists)
    may_read.set()
    assert np.array_equal(user.pixels(), as_rgba(wanted))
    assert np.array_equal(culens.read(target).pixels, wanted)
    assert user.stack == ["invert"]
