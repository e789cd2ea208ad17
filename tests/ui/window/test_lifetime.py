"""A closed window leaves nothing behind."""

import gc
import threading
import weakref

from PySide6.QtTest import QTest

from culens.ui import collector
from tests.support.window import User


def test_the_collector_leaves_no_thread_that_could_free_its_timer(qapp, monkeypatch):
    monkeypatch.setattr(collector, "_collector", None)
    before = set(threading.enumerate())
    with collector.collecting_on_this_thread():
        (watcher,) = set(threading.enumerate()) - before
    assert not watcher.is_alive()


def test_a_closed_window_can_be_collected_on_any_thread(themed, qtbot, qtlog, photos):
    gc.collect()
    gc.disable()
    try:
        user = User(photos[0], stack=("exposure", "curves"))
        user.press("P", "I")
        user.slide(0, "stops", 1)
        pixels = weakref.ref(user.document.image.pixels)
        user.leave()
        del user
        # Python collects on whichever thread happens to allocate, such as a decoder's.
        thread = threading.Thread(target=gc.collect)
        thread.start()
        thread.join()
    finally:
        gc.enable()
    QTest.qWait(500)
    gc.collect()
    assert [record.message for record in qtlog.records] == []
    assert pixels() is None
