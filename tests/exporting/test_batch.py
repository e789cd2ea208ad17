import signal
import threading
import time

import numpy as np
import pytest

import culens
from culens.edit.edit import Edit
from culens.edit.step import parse_step
from culens.engine.cpu import CpuEngine
from culens.exporting import batch
from culens.exporting.batch import run_batch
from culens.exporting.batch_plan import items_for
from culens.exporting.stills import export_image
from culens.files.options import ExportOptions
from tests.files.pictures import difference, noise, save
from tests.support.platforms import needs_posix
from tests.support.rendering import render_still

BLUR = (parse_step("gaussian_blur:sigma=2"),)
INVERT = (parse_step("invert"),)


def test_an_export_is_what_the_engine_renders(engine, tmp_path):
    image = culens.Image(noise(4))
    assert export_image(engine, image, BLUR, tmp_path / "a.png", ExportOptions()) == ()
    assert np.array_equal(
        culens.read(tmp_path / "a.png").pixels, render_still(engine, image, BLUR).pixels
    )


def test_a_deeper_export_is_rounded_once(engine, tmp_path):
    image, stack = culens.Image(noise()), (*BLUR, parse_step("exposure:stops=2"))
    assert export_image(engine, image, stack, tmp_path / "a.tif", ExportOptions(depth=16)) == ()
    exact = render_still(engine, image, stack, np.float32).pixels
    assert exact.max() > 1
    assert difference(culens.read(tmp_path / "a.tif").pixels, exact.clip(0, 1) * 65535.0) < 0.51


@pytest.mark.parametrize(
    ("sources", "file_format", "names"),
    [
        ("a.JPG b.tiff c.heic d.hdr e.nef f.1.png", None, "a.jpg b.tiff c.png d.exr e.tif f.1.png"),
        ("a.jpg a.png A.tif a-2.jpg", ".WEBP", "a.webp a-3.webp A-4.webp a-2.webp"),
        ("x/a.jpg y/a.jpg x/../x/a.jpg", None, "a.jpg a-2.jpg"),
        ("out/a.jpg out/a.png", "png", "a-2.png a.png"),
    ],
)
def test_two_inputs_never_land_on_one_name(tmp_path, sources, file_format, names):
    jobs = items_for([tmp_path / name for name in sources.split()], tmp_path / "out", file_format)
    assert [job.target for job in jobs] == [tmp_path / "out" / name for name in names.split()]


@pytest.fixture
def jobs(tmp_path):
    sources = [save(tmp_path / f"{number}.png", noise() // (number + 1)) for number in range(40)]
    return items_for(sources, tmp_path / "new" / "out")


def test_each_file_gets_its_stack_and_a_bad_one_stops_nothing(engine, jobs):
    jobs[3].source.write_text("no image")
    reported = []

    def edit_for(path, version):
        return Edit(INVERT if int(path.stem) % 2 else ())

    outcomes = run_batch(engine, jobs, edit_for, ExportOptions(), on_report=reported.append)
    assert [outcome.item for outcome in outcomes] == jobs
    assert sorted(reported, key=outcomes.index) == outcomes
    assert str(jobs[3].source) in outcomes.pop(3).error
    for outcome in outcomes:
        pixels = culens.read(outcome.item.source).pixels
        expected = ~pixels if edit_for(outcome.item.source, "") else pixels
        assert np.array_equal(culens.read(outcome.item.target).pixels, expected)


def test_cancelling_leaves_only_finished_files(jobs):
    cancel = threading.Event()

    def edit_for(path, version):
        if int(path.stem) > 0:
            cancel.wait(30)
        return Edit(BLUR)

    outcomes = run_batch(
        CpuEngine(),
        jobs,
        edit_for,
        ExportOptions(),
        on_report=lambda _: cancel.set(),
        cancel=cancel,
    )
    assert [outcome.item for outcome in outcomes] == jobs[:1]
    assert list(jobs[0].target.parent.iterdir()) == [jobs[0].target]


@pytest.mark.parametrize(("budget", "at_once"), [(0.5, 1), (2.5, 2)])
def test_files_overlap_as_far_as_the_memory_allows(jobs, monkeypatch, budget, at_once):
    monkeypatch.setattr(batch, "_MOST_PIXELS_AT_ONCE", budget * noise(1).size)
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 8)
    under_way, counts, together = set(), [], threading.Event()

    def export(engine, image, stack, path, options, journal):
        under_way.add(path)
        counts.append(len(under_way))
        together.wait(0.01)
        under_way.remove(path)
        return ()

    monkeypatch.setattr(batch, "export_image", export)
    run_batch(CpuEngine(), jobs, lambda path, version: Edit(), ExportOptions())
    assert (len(counts), max(counts)) == (len(jobs), at_once)


@needs_posix
def test_ctrl_c_stops_a_file_even_if_it_does_not_wake_the_waiting_thread(tmp_path, interruptible):
    culens.write(source := tmp_path / "a.png", np.zeros((2, 2), np.uint8))
    cancel = threading.Event()

    def interrupted(path, version):
        time.sleep(0.05)
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        cancel.wait(10)
        return Edit()

    items = items_for([source], tmp_path / "out")
    with pytest.raises(KeyboardInterrupt):
        run_batch(CpuEngine(), items, interrupted, ExportOptions(), cancel=cancel)
    assert not items[0].target.exists()
