"""The mask part `object`. Each test with the model may embed a picture, so they are few."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import culens
from culens.edit.mask_records import as_mask, mask_record
from culens.edit.masks import Mask, ObjectPart
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.driver import open_device
from culens.engine.cuda.engine import CudaEngine
from culens.learned.models import SAM
from culens.learned.sam import INSIDE, OUTSIDE
from culens.model.errors import FilterError, UsageError
from culens.render import objects
from culens.render.thumbnails import file_thumbnail
from tests.files.pictures import noise
from tests.support.device_arrays import OnCard, from_card
from tests.support.models import FACE, HAIR, HELMET, SUIT, WALL, portrait

_PLACES = {"face": FACE, "hair": HAIR, "suit": SUIT, "helmet": HELMET, "wall": WALL}


def selected(logits):
    return {name for name, (x, y) in _PLACES.items() if logits[int(y * 256), int(x * 256)] > 0}


def inverting(part):
    return culens.Step("invert", mask=Mask((part,)))


def with_left_half(frame, **prompt):
    """A part whose stored result is not the model's."""
    logits = np.full((256, 256), -10, np.float32)
    logits[:, :128] = 10
    part = ObjectPart(**prompt or {"points": [(0.2, 0.2)]})
    return replace(part, result=objects.as_result(logits, part, frame))


def test_the_model_and_what_clicks_select(model, command):
    with closing(objects.selector_for(culens.Image(portrait()), CpuEngine())) as selector:
        # The numbers are those of Sam2Model in transformers.
        cells, prompt = (
            (slice(1, 4), [60, 100, 170, 230], [112, 112, 80, 205]),
            [(0.35, 0.6, INSIDE)],
        )
        maps, scores = selector._model.decode(selector._embedding, prompt)
        assert scores[1:] == pytest.approx([0.673, 0.76, 0.816], abs=0.002)
        expected = [
            [1.74, 1.79, 9.9, -3.85],
            [-2.8, -2.13, 2.84, -5.58],
            [-4.92, -3.63, 9.94, -5.89],
        ]
        assert maps[cells] == pytest.approx(np.array(expected), abs=0.02)
        maps, _ = selector._model.decode(
            selector._embedding, [*prompt, (0.45, 0.22, OUTSIDE)], maps[3]
        )
        expected = [
            [-3.25, -2.01, 9.86, -7.38],
            [-4.92, -3.64, 4.42, -7.56],
            [-7.76, -6.12, 12.68, -10.94],
        ]
        assert maps[cells] == pytest.approx(np.array(expected), abs=0.02)

        def select(*points, **others):
            return selected(selector.select(ObjectPart(points, **others))[0])

        assert select(FACE) == select(FACE, extents=["part"]) == {"face"}
        assert select(FACE, extents=["larger"]) == {"face", "hair"}
        assert select(FACE, extents=["whole"]) == select(FACE, SUIT) == {"face", "hair", "suit"}
        assert "suit" not in select(FACE, exclude=[SUIT], extents=["whole"])
        assert select(box=(0.54, 0.66, 1, 1)) == {"helmet"}
        assert select(FACE, box=(0.54, 0.66, 1, 1)) == {"helmet", "face"}

    # Without a result, and with that of another picture, it is worked out anew.
    pasted = with_left_half(culens.Image(noise()), points=[FACE])
    result = culens.apply(portrait(), inverting(pasted), engine="cpu")
    is_changed = (result != portrait()).any(axis=2)
    assert selected(is_changed[::4, ::4]) == {"face"}
    culens.write("in.png", portrait())
    step = json.dumps(
        {"filter": "invert", "mask": {"parts": [{"kind": "object", "points": [FACE]}]}}
    )
    assert command("apply", "in.png", "-o", "out.png", "-f", step, "--engine", "cpu")[0] == 0
    assert np.array_equal(culens.read("out.png").pixels, result)


@pytest.mark.gpu
def test_cupy_selects_as_numpy_does_and_gives_its_memory_back(model):
    cupy = pytest.importorskip("cupy")
    frame, part = culens.Image(portrait()), ObjectPart([FACE, SUIT], [HAIR])
    with closing(objects.selector_for(frame, CudaEngine(open_device()))) as selector:
        assert selector._layers.xp is cupy
        on_card, _ = selector.select(part)
        for _ in range(3):  # by then as graphs
            selector.select(ObjectPart([WALL]))
            assert np.array_equal(selector.select(part)[0], on_card)
        assert len(selector._layers._graphs) >= 2
        assert selector._layers._pool.total_bytes() < 600e6
    assert selector._layers._pool.total_bytes() == 0
    with closing(objects.selector_for(frame, CpuEngine())) as selector:
        assert np.mean((selector.select(part)[0] > 0) != (on_card > 0)) < 0.001
    on_device = cupy.from_dlpack(culens.apply(cupy.asarray(portrait()), inverting(part)))
    assert selected((on_device.get() != portrait()).any(axis=2)[::4, ::4]) == selected(on_card)


def test_a_stored_result_needs_no_model_on_its_own_picture(engine, tmp_path):
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[:, 48:] = 200
    culens.write(path := tmp_path / "a.png", pixels)
    culens.write_preset(
        preset := tmp_path / "a.json", [inverting(with_left_half(culens.read(path)))]
    )
    steps = culens.read_preset(preset)
    for given in path, pixels:
        result = np.asarray(culens.apply(given, *steps, engine=engine.name))
        assert (result[:, :44] == 255).all()
        assert (result[:, 52:] == 200).all()
    assert file_thumbnail(path, 12, steps)[4, 1, 0] == 255


def test_another_picture_or_another_click_needs_the_model(tmp_path):
    pixels = noise()
    part = with_left_half(culens.Image(pixels))
    for given, own in (pixels[::-1], part), (pixels, replace(part, points=[(0.3, 0.2)])):
        with pytest.raises(FilterError, match="culens models --download"):
            culens.apply(given, inverting(own), engine="cpu")
    culens.write(path := tmp_path / "other.png", pixels[::-1])
    assert np.array_equal(file_thumbnail(path, 16, (inverting(part),)), file_thumbnail(path, 16))
    SAM.path.parent.mkdir(parents=True)
    SAM.path.write_bytes(b"half a file")
    with pytest.raises(FilterError, match="is damaged"):
        culens.apply(pixels[::-1], inverting(part), engine="cpu")


def test_the_model_is_shown_a_device_array(device, monkeypatch):
    class Stand:
        def __init__(self, pixels, *_):
            self.logits = pixels[::4, ::4, 0] - np.float32(100)

        def select(self, part):
            return self.logits, "whole"

        def close(self):
            pass

    monkeypatch.setattr("culens.learned.sam.lack", str)
    monkeypatch.setattr("culens.learned.selector.Selector", Stand)
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[:, 48:] = 200
    for given in pixels, pixels[:, ::-1]:
        result = culens.apply(OnCard(device, given), inverting(ObjectPart([FACE])))
        assert (
            from_card(device, result)[:, [5, 90]].tolist()
            == (given[:, [5, 90]] // 200 * 55).tolist()
        )


def test_chunks_are_refused():
    import dask.array

    with pytest.raises(UsageError, match="cannot run in chunks"):
        culens.apply(dask.array.from_array(noise(), 8), inverting(ObjectPart([FACE])))


def test_the_stored_form_reads_back():
    part = with_left_half(
        culens.Image(noise()), points=[FACE, SUIT], box=(0, 0, 1, 1), extents=["part"]
    )
    assert as_mask(json.loads(json.dumps(mask_record(Mask((part,)))))) == Mask((part,))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "needs points or a box"),
        ({"points": [0.5, 0.5]}, "points must be up to 100 pairs"),
        ({"points": [[300, 200]]}, "fractions of the long edge"),
        ({"box": [0.5, 0.1, 0.2, 0.3]}, r"\[left, top, right, bottom\]"),
        ({"points": [FACE], "extents": ["huge"]}, "an extent must be"),
        ({"points": [FACE], "result": {"plane": "AAAA", "keys": []}}, "result: it is damaged"),
    ],
)
def test_a_wrong_part_is_refused(keys, cause):
    with pytest.raises(UsageError, match=cause):
        as_mask({"parts": [{"kind": "object", **keys}]})
