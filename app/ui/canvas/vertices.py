"""The vertex buffers that the worker fills for a scope."""

from OpenGL import GL

from culens.engine.base import Memory
from culens.engine.cuda.device import Device
from culens.engine.scopes import VERTEX_BYTES, Scope
from culens.interop.lending import LendableBuffer
from culens.interop.registration import Access


class ScopeVertices:
    """Two take turns, since OpenGL cannot draw from the one that is lent."""

    def __init__(self) -> None:
        self.ready: tuple[Scope, LendableBuffer] | None = None
        self._spare: LendableBuffer | None = None

    def lend(self, scope: Scope, device: Device | None, stream: int) -> Memory:
        byte_count, spare = scope.vertex_count * VERTEX_BYTES, self._spare
        if spare is None or spare.byte_count != byte_count or spare.device is not device:
            self._delete_spare()
            spare = self._spare = LendableBuffer(byte_count, device, Access.WRITE_ONLY)
        return Memory(spare.lend(stream), byte_count, spare.on_device)

    def take_back(self) -> None:
        if self._spare:
            self._spare.take_back()

    def present(self, scope: Scope) -> None:
        assert self._spare
        self.ready, self._spare = (scope, self._spare), self.ready[1] if self.ready else None
        # The scope's widget draws in a context of its own.
        GL.glFlush()

    def delete(self) -> None:
        self._delete_spare()
        if self.ready:
            self.ready[1].delete()
        self.ready = None

    def _delete_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.delete()
