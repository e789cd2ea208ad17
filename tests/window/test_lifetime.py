"""A closed window leaves nothing behind."""

import gc
import threading
import weakref

from PySide6.QtTest import QTest

from tests.support.window import User


def test_a_closed_window_can_be_collected_on_any_thread(themed, qtbot, qtlog, photos):
    gc.collect()
    gc.disable()
    try:
        user = User(photos[0], stack=("exposure", "curves"))
        user.press("H", "P", "I")
        user.slide(0, "stops", 1)
        pixels = weakref.ref(user.document.image.pixels)
        user.leave()
        del user
        # Python collects on whichever thread happens to allocate, such as a decoder's.
        collector = threading.Thread(target=gc.collect)
        collector.start()
        collector.join()
    finally:
        gc.enable()
    QTest.qWait(500)
    gc.collect()
    assert [record.message for record in qtlog.records] == []
    assert pixels() is None
