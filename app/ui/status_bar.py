"""What is shown, how it got there and how long that took."""

import time

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QStatusBar

from culens.files.video.record import VideoMetadata
from culens.session.session import Session
from culens.ui.canvas.route import FrameReport
from culens.ui.canvas.widget import Canvas
from culens.ui.library.pictures import marks_text
from culens.ui.text import Readout, Throttle, clock_time, duration, rounded, sentence, tooltip
from culens.ui.widgets import named, tool_button

_WAIT_MILLISECONDS = 500
_WAITING = "Filtering…"


class StatusBar(QStatusBar):
    def __init__(self, session: Session, canvas: Canvas) -> None:
        super().__init__()
        self._session, self._canvas = session, canvas
        self._report: FrameReport | None = None
        self.image = Readout("Image")
        self.activity = Readout("Activity", _WAITING, dim=False, right=True)
        self.zoom = Readout("Zoom", "00000%", right=True)
        self.route = Readout("Route", "    zero copy", dim=False, right=True)
        self.time = Readout("Filter time", "  0.00 ms", right=True)
        self.progress = named(QProgressBar(textVisible=False), "Export progress")
        self.progress.setFixedWidth(140)
        self.time_left, self._started = Readout("Time left", "000:00 left"), 0.0
        self.cancel = tool_button("Cancel the export", "close", session.exporter.cancel)
        self.setSizeGripEnabled(False)
        self.setContentsMargins(8, 0, 8, 0)
        self.addPermanentWidget(self.image, 1)
        export = self.progress, self.time_left, self.cancel
        for widget in *export, self.activity, self.zoom, self.route, self.time:
            self.addPermanentWidget(widget)
        self._show_progress(0, 0)

        self._throttle = Throttle(self, self._refresh)
        self._wait_timer = QTimer(self, singleShot=True, interval=_WAIT_MILLISECONDS)
        self._wait_timer.timeout.connect(self._show_wait)
        session.document.editor.changed.connect(self._wait_timer.start)
        canvas.drawn.connect(self._on_drawn)
        canvas.zoom_changed.connect(self._show_zoom)
        session.browser.changed.connect(self._refresh)
        session.playback.changed.connect(self._refresh)
        session.shoot.changed.connect(self._refresh)
        session.versions.changed.connect(self._refresh)
        session.exporter.progressed.connect(self._show_progress)

    def _on_drawn(self, report: FrameReport) -> None:
        last, self._report = self._report, report
        self.activity.set_text("")
        if last and last.route == report.route:
            self._throttle.request()
            return
        engine = self._canvas.engine
        parts = (engine.description if engine else "", sentence(report.reason))
        self.route.setToolTip(tooltip(". ".join(filter(None, parts))))
        self._show_zoom(self._canvas.zoom)
        self._refresh()

    def _refresh(self) -> None:
        self.image.set_text("  ·  ".join(self._image_parts()))
        if report := self._report:
            self.route.set_text(report.route)
            self.time.set_text(duration(report.seconds))

    def _show_wait(self) -> None:
        self.activity.set_text("" if self._canvas.is_idle else _WAITING)
        if not self._canvas.is_idle:
            self._wait_timer.start()

    def _image_parts(self) -> list[str]:
        document, playlist = self._session.document, self._session.browser.playlist
        if self._session.loader.is_opening:
            return ["Opening…"]
        parts = [document.title]
        if self._report:
            parts.append("{}×{}".format(*self._report.size))
        if len(playlist.paths) > 1 and playlist.current == document.path:
            parts.append(f"{playlist.position + 1} of {len(playlist.paths)}")
        facts = self._session.shoot.facts(document.path) if self._report and document.path else None
        if facts and (version := self._session.versions.shown):
            parts[0] += f", version {version}"
            facts = facts.marked({"rating": facts.versions.get(version, 0)})
        parts += marks_text(facts.marks) if facts else []
        playback, metadata = self._session.playback, document.image and document.image._metadata
        if playback.times:
            parts.append(f"frame {document.time + 1} of {len(playback.times) - 1}")
        elif metadata and metadata.frame_count > 1 and metadata.frame_seconds is None:
            parts.append(f"page {metadata.frame + 1} of {metadata.frame_count}")
        if isinstance(metadata, VideoMetadata):
            parts.append(metadata.decoder)
        if (rate := playback.clock.rate) not in (0, 1):
            parts.append(f"{abs(rate):g}×{' backwards' if rate < 0 else ''}")
        if playback.dropped:
            parts.append(f"{playback.dropped} dropped")
        return parts

    def _show_zoom(self, zoom: float) -> None:
        if self._report:
            self.zoom.set_text(rounded(zoom * 100, int(zoom < 0.1)) + "%")

    def _show_progress(self, done: int, total: int) -> None:
        self.progress.setRange(0, total if total > 1 else 0)
        self.progress.setValue(done)
        self.progress.setToolTip(f"Exported {done} of {total}")
        self.progress.setVisible(done < total)
        self._started = self._started if done else time.monotonic()
        left = (time.monotonic() - self._started) * (total - done) / done if done else 0
        self.time_left.set_text(f"{clock_time(left)[:-3]} left" if 0 < done < total else "")
        self.time_left.setVisible(done < total and total > 1)
        self.cancel.setVisible(done < total and total > 1)
