"""The OpenGL buffers that the worker fills for a kind of probe, such as a scope's vertices."""

from OpenGL import GL

from culens.engine.cuda.device import Device
from culens.engine.sinks import Memory
from culens.interop.lending import LendableBuffer
from culens.interop.registration import Access
from culens.render.request import Probe


class ProbeBuffers:
    """Two take turns, since OpenGL cannot draw from the one that is lent."""

    def __init__(self) -> None:
        self.ready: tuple[Probe, LendableBuffer] | None = None
        self._spare: LendableBuffer | None = None

    def lend(self, probe: Probe, device: Device | None, stream: int) -> Memory:
        byte_count, spare = probe.byte_count, self._spare
        if spare is None or spare.byte_count != byte_count or spare.device is not device:
            self._delete_spare()
            spare = self._spare = LendableBuffer(byte_count, device, Access.WRITE_ONLY)
        return Memory(spare.lend(stream), byte_count, spare.on_device)

    def take_back(self) -> None:
        if self._spare:
            self._spare.take_back()

    def present(self, probe: Probe) -> None:
        assert self._spare
        self.ready, self._spare = (probe, self._spare), self.ready[1] if self.ready else None
        # The scope's widget draws in a context of its own.
        GL.glFlush()

    def delete_buffer(self) -> None:
        self._delete_spare()
        if self.ready:
            self.ready[1].delete()
        self.ready = None

    def _delete_spare(self) -> None:
        spare, self._spare = self._spare, None
        if spare:
            spare.delete()
