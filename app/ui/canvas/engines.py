"""Starts the canvas's engine, and moves between the card and the CPU."""

import contextlib
import operator

from PySide6.QtCore import QObject, Qt, Signal

from culens.engine.choice import fallback_notice, open_engine
from culens.engine.cpu import CpuEngine
from culens.engine.cuda.device import Device
from culens.engine.cuda.driver import bindings
from culens.engine.cuda.engine import CudaEngine
from culens.engine.native import traits_of
from culens.interop import registration
from culens.model.errors import CudaError, NotEnoughMemoryError
from culens.render.renderer import Renderer, Request, Result
from culens.render.worker import Worker


class Engines(QObject):
    """Switch only while the worker has no request."""

    started = Signal()
    changed = Signal(object)
    notice = Signal(str)
    failed = Signal(str)
    context_lost = Signal(object)
    _opened = Signal(object)

    def __init__(self, choice: str, worker: Worker, parent: QObject) -> None:
        super().__init__(parent)
        self.current: Renderer | None = None
        self.failure: str | None = None  # why there will be no engine
        self._choice, self._worker = choice, worker
        self._candidate: Renderer | None = None
        self._card_is_chosen = self._told_of_loss = False
        # The card, and the workload of the request that it failed at.
        self._suspended: tuple[Renderer, tuple[int, int]] | None = None
        self._opened.connect(self._on_opened, Qt.ConnectionType.QueuedConnection)
        worker.call(lambda: self._open(None))

    @property
    def device(self) -> Device | None:
        return _device_of(self.current)

    def choose_card(self) -> None:
        """With the OpenGL context current. Only CUDA can say which card draws it."""
        candidate, self._candidate = self._candidate, None
        if candidate is None:
            return
        if (device := _device_of(candidate)) and not self._card_is_chosen:
            self._card_is_chosen = True
            card = registration.card_of_opengl(device)
            if card != device.ordinal:
                self._worker.call(lambda: self._open(card))
                return
        self._use(candidate)

    def fall_back(self, result: Result) -> bool:
        """Whether the CPU takes over what the card has failed at."""
        card, device = self.current, self.device
        if not (card and device and isinstance(result.error, CudaError | NotEnoughMemoryError)):
            return False
        if self._choice == "auto":
            self._suspended = card, _workload(result.request)
            self._worker.call(card.close)
            self._use(Renderer(CpuEngine(fallback_notice(device.lost or result.error))))
        if device.lost and not self._told_of_loss:
            self._told_of_loss = True
            self.context_lost.emit(result.request.panes[0].stack)
        return self._choice == "auto"

    def retry_card(self, wanted: Request) -> None:
        """The card gets another try at a smaller image or a shorter stack."""
        if self._suspended and self.current:
            card, failed = self._suspended
            is_lighter = any(map(operator.lt, _workload(wanted), failed))
            if is_lighter and (device := _device_of(card)) and not device.lost:
                self._suspended = None
                self._worker.call(self.current.close)
                self._use(card)

    def close(self) -> None:
        if self.current:
            self._worker.call(self.current.close)

    def _use(self, renderer: Renderer) -> None:
        self.current = renderer
        self.changed.emit(renderer.engine)
        if not self.device and renderer.engine.notice:
            self.notice.emit(renderer.engine.notice)

    def _open(self, card: int | None) -> None:
        """On the worker's thread, because CUDA takes up to seconds to start."""
        opened: Renderer | Exception
        try:
            opened = Renderer(open_engine(self._choice, card))
            if _device_of(opened):
                with contextlib.suppress(CudaError):
                    bindings()
        except Exception as error:
            # A card that another program has filled cannot even give a stream.
            is_auto = self._choice == "auto"
            opened = Renderer(CpuEngine(fallback_notice(error))) if is_auto else error
        self._opened.emit(opened)

    def _on_opened(self, opened: Renderer | Exception) -> None:
        if isinstance(opened, Exception):
            self.failure = f"The CUDA engine cannot start: {opened}"
            self.failed.emit(self.failure)
        else:
            self._candidate = opened
            self.started.emit()


def _device_of(renderer: Renderer | None) -> Device | None:
    return renderer.engine.device if renderer and isinstance(renderer.engine, CudaEngine) else None


def _workload(request: Request) -> tuple[int, int]:
    """The bytes of a channel of its image, and the number of its steps."""
    pane = request.panes[0]
    traits = traits_of(pane.source.frame(request.time))
    steps = sum(step.enabled for step in pane.stack)
    return traits.width * traits.height * traits.depth.itemsize, steps
