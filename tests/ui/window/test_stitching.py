import numpy as np
from PySide6.QtCore import QPoint

import culens
from culens.files.options import ExportOptions
from tests.support.merging import as_bytes, photographed, scene
from tests.support.window import wait


def test_a_panorama_changes_its_size_with_its_settings(start, tmp_path, card):
    for at, yaw in enumerate((0, -35, 35)):
        frame = photographed(scene(1600, 800), (300, 240), 1.4, yaw)
        culens.write(tmp_path / f"{at}.png", as_bytes(frame))
    user = start(tmp_path / "0.png", engine="cuda")
    user.press("E", "Ctrl+A", "Ctrl+M")
    user.click(user.dialog().modes["panorama"], QPoint(8, 8))
    user.answer("Merge")
    user.settle()
    before, controls = user.pixels(), user.window.stack.column.merge_card.controls
    assert before.shape[1] > 550
    user.screenshot("panorama")
    slider = controls["roll"].slider
    user.drag(slider, *(QPoint(round(slider.x_of(each)), 8) for each in (1, 3, 5)))
    assert user.pixels().shape[0] < before.shape[0] - 20
    user.click(controls["crop"], QPoint(8, 8))
    user.settle()
    user.screenshot("panorama_uncropped")
    assert user.banner == ""
    user.session.exporter.export(tmp_path / "out.png", ExportOptions(depth=8))
    user.settle()
    exported = culens.read(tmp_path / "out.png").pixels
    assert exported[0, 0, 3] == 0
    assert np.abs(exported - user.pixels().astype(int)).max() <= 1
    assert wait(lambda: user.window.library.thumbnails.get(user.document.path))
    user.click(user.canvas)
    user.press("Ctrl+Z", "Ctrl+Z")
    assert np.array_equal(user.pixels(), before)
