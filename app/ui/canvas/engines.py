"""Starts the canvas's engine, and moves between the card and the CPU."""

import contextlib

from PySide6.QtCore import QObject, Qt, Signal

from culens.document.jobs import Content
from culens.document.renderers import Renderers
from culens.document.worker import RenderWorker
from culens.engine import native
from culens.engine.choice import open_engine
from culens.engine.cpu import CpuEngine
from culens.errors import CudaError, NotEnoughMemoryError
from culens.interop import registration


class Engines(QObject):
    """Switch only while the worker has no job."""

    started = Signal()
    changed = Signal(object)
    notice = Signal(str)
    failed = Signal(str)
    context_lost = Signal(object)
    _opened = Signal(object)

    def __init__(self, choice: str, worker: RenderWorker, parent: QObject) -> None:
        super().__init__(parent)
        self.current: Renderers | None = None
        self.failure: str | None = None  # why there will be no engine
        self._choice, self._worker = choice, worker
        self._candidate: Renderers | None = None
        self._card_is_chosen = self._told_of_loss = False
        self._resting: tuple[Renderers, Content] | None = None
        self._opened.connect(self._on_opened, Qt.ConnectionType.QueuedConnection)
        worker.call(lambda: self._open(None))

    def choose_card(self) -> None:
        """With the OpenGL context current. Only CUDA can say which card draws it."""
        candidate, self._candidate = self._candidate, None
        if candidate is None:
            return
        if candidate.device and not self._card_is_chosen:
            self._card_is_chosen = True
            card = registration.card_of_opengl(candidate.device)
            if card != candidate.device.ordinal:
                self._worker.call(lambda: self._open(card))
                return
        self._use(candidate)

    def give_way(self, error: Exception, content: Content) -> bool:
        """Whether the CPU takes over what the card has failed at."""
        card = self.current
        fails_on_card = isinstance(error, CudaError | NotEnoughMemoryError)
        if not (card and card.device and fails_on_card):
            return False
        if self._choice == "auto":
            self._resting = card, content
            self._worker.call(card.close)
            self._use(Renderers(CpuEngine(f"Using the CPU engine: {card.device.lost or error}")))
        if card.device.lost and not self._told_of_loss:
            self._told_of_loss = True
            self.context_lost.emit(content.stack)
        return self._choice == "auto"

    def reconsider(self, content: Content) -> None:
        """The card gets another try at a smaller image or a shorter stack."""
        if self._resting and self.current:
            card, failed = self._resting
            if card.device and not card.device.lost and _is_lighter(content, failed):
                self._resting = None
                self._worker.call(self.current.close)
                self._use(card)

    def close(self) -> None:
        if self.current:
            self._worker.call(self.current.close)

    def _use(self, renderers: Renderers) -> None:
        self.current = renderers
        self.changed.emit(renderers.engine)
        if not renderers.device and renderers.engine.notice:
            self.notice.emit(renderers.engine.notice)

    def _open(self, card: int | None) -> None:
        """On the worker's thread, because CUDA takes up to seconds to start."""
        opened: Renderers | Exception
        try:
            opened = Renderers(open_engine(self._choice, card))
            if opened.device:
                with contextlib.suppress(CudaError):
                    registration.bindings()
        except Exception as error:
            # A card that another program has filled cannot even give a stream.
            may_fall_back = self._choice == "auto"
            opened = (
                Renderers(CpuEngine(f"Using the CPU engine: {error}")) if may_fall_back else error
            )
        self._opened.emit(opened)

    def _on_opened(self, opened: Renderers | Exception) -> None:
        if isinstance(opened, Exception):
            self.failure = f"The CUDA engine cannot start: {opened}"
            self.failed.emit(self.failure)
        else:
            self._candidate = opened
            self.started.emit()


def _is_lighter(content: Content, failed: Content) -> bool:
    def weights(image_and_stack: Content) -> tuple[int, int]:
        traits = native.traits_of(image_and_stack.image)
        steps = sum(step.enabled for step in image_and_stack.stack)
        return traits.width * traits.height * traits.depth.itemsize, steps

    return any(now < then for now, then in zip(weights(content), weights(failed), strict=True))
