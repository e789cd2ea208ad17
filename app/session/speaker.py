"""A video's sound, which follows the playback's clock."""

import time
from collections.abc import Generator
from typing import Any

import numpy as np

from culens.render.films import VideoSource
from culens.session.document import Document
from culens.session.playback import Playback

_PERIOD_MILLISECONDS = 30
_LATENCY_SECONDS = 2 * _PERIOD_MILLISECONDS / 1000  # of the periods that wait in the device
_MOST_DRIFT_SECONDS = 0.07


class Speaker:
    """It sounds at the normal speed only."""

    def __init__(self, document: Document, playback: Playback) -> None:
        self._document, self._playback = document, playback
        self._source: VideoSource | None = None
        self._device: Any = None
        playback.changed.connect(self._follow)

    def close(self) -> None:
        if device := self._device:
            self._device = None
            device.close()

    def _follow(self) -> None:
        playback, source = self._playback, self._playback.source
        sounds = playback.clock.rate == 1 and not playback.is_muted
        wanted = (
            source if sounds and isinstance(source, VideoSource) and source.clip.has_sound else None
        )
        if wanted is not self._source:
            self._source = wanted
            self.close()
            try:
                self._device = wanted and self._open(wanted)
            except ImportError:
                self._document.say('Sound needs an extra: pip install "culens[video]"', "sound")
            except Exception:  # each system has its own, and they are numbers
                message = "There is no sound, because no sound server or output device answers."
                self._document.say(message, "sound")

    def _open(self, source: VideoSource) -> Any:
        import miniaudio

        from culens.files.video.sound import RATE

        next(blocks := self.blocks(source))
        device = miniaudio.PlaybackDevice(
            miniaudio.SampleFormat.FLOAT32, 2, RATE, _PERIOD_MILLISECONDS
        )
        device.start(blocks)
        return device

    def blocks(self, source: VideoSource) -> Generator[bytes, int, None]:
        """Is sent how many samples are due, on the device's thread."""
        from culens.files.video.sound import Samples

        index, samples = source.clip.index, Samples(source.path)
        start, count = float(index.stamps[0] * index.base), (yield b"")
        try:
            while True:
                due = start + self._playback.clock.at(time.monotonic() + _LATENCY_SECONDS)
                if abs(samples.position - due) > _MOST_DRIFT_SECONDS:
                    samples.seek(due)
                count = yield np.ascontiguousarray(samples.read(count)).tobytes()
        finally:
            samples.close()
