"""The Go menu: through images, and through the frames or pages of one."""

from PySide6.QtWidgets import QMenu, QWidget

from culens.session.session import Session
from culens.ui.actions import add_action
from culens.ui.canvas.widget import Canvas
from culens.ui.timeline.player import Player


class GoMenu(QMenu):
    def __init__(self, window: QWidget, session: Session, canvas: Canvas) -> None:
        super().__init__("&Go", window)
        self._session = session
        step, go_to = session.browser.step, session.browser.go_to
        self.next = add_action(self, "&Next Image", lambda: step(1), "Right", "PgDown", icon="next")
        self.previous = add_action(
            self, "&Previous Image", lambda: step(-1), "Left", "PgUp", icon="previous"
        )
        add_action(self, "&First Image", lambda: go_to(0), "Home")
        add_action(self, "L&ast Image", lambda: go_to(-1), "End")
        self._among_images = self.actions()
        self.addSeparator()
        self._among_frames = [
            add_action(self, "Ne&xt Frame or Page", lambda: self._step_frame(1), "."),
            add_action(self, "P&revious Frame or Page", lambda: self._step_frame(-1), ","),
        ]
        self.player = Player(self, session, canvas)
        session.playback.changed.connect(self._enable)
        session.browser.changed.connect(self._enable)
        session.loader.reloaded.connect(self._enable)
        self._enable()

    def _step_frame(self, offset: int) -> None:
        if self._session.playback.times:
            self._session.playback.step(offset)
        else:
            self._session.loader.step_frame(offset)

    def _enable(self) -> None:
        image = self._session.document.image
        for action in self._among_images:
            action.setEnabled(len(self._session.browser.playlist.paths) > 1)
        for action in self._among_frames:
            is_paged = image and image._metadata.frame_count > 1 and not image._metadata.is_video
            action.setEnabled(bool(is_paged or self._session.playback.times))
