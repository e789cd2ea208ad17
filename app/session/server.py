"""The socket on which programs send pictures. One thread serves all of them."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import psutil

from culens.files.packets import HEADER, Close, Packet, Update, parse, parse_header
from culens.files.received import Layer, Received
from culens.model.errors import CulensError, FileError
from culens.session.tasks import message_of

_MOST_CONNECTIONS = 64
# Showing an unfinished picture costs a copy of it, so a large one waits longer.
_WAIT_SECONDS, _WAIT_PER_BYTE = 0.05, 5e-9


class Server:
    """It calls `changed` on its own thread. `focus` and `problem` hold the newest of each."""

    def __init__(self, port: int, changed: Callable[[], object]) -> None:
        """Port 0 takes a free one. Raises CulensError."""
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise CulensError(f"cannot listen on port {port} ({reason}); name another") from None
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        self._most_bytes = psutil.virtual_memory().total // 4
        self.received = Received(self._most_bytes, self._tell)
        self.focus: list[str] = []  # the reader pops them
        self.problem: list[str] = []
        self._changed, self._arriving = changed, 0
        self._waiting: dict[Layer, asyncio.TimerHandle] = {}
        self._loop = asyncio.new_event_loop()
        self._serving = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, name="culens-server", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        with suppress(RuntimeError):  # it has closed
            self._loop.call_soon_threadsafe(self._serving.cancel)
        self._thread.join()

    def _run(self) -> None:
        with self._socket, suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._serving)
        self._loop.close()

    async def _serve(self) -> None:
        places = asyncio.Semaphore(_MOST_CONNECTIONS)
        async with asyncio.TaskGroup() as group:
            while await places.acquire():
                try:
                    connection, _ = await self._loop.sock_accept(self._socket)
                except ConnectionError:  # the program has given up already
                    places.release()
                else:
                    task = group.create_task(self._follow(connection))
                    task.add_done_callback(lambda _: places.release())

    async def _follow(self, connection: socket.socket) -> None:
        with connection:
            try:
                header = bytearray(HEADER.size)
                while count := await self._loop.sock_recv_into(connection, header):
                    await self._fill(connection, memoryview(header)[count:])
                    await self._read_packet(connection, bytes(header))
                    await asyncio.sleep(0)  # a quick sender must not keep the others waiting
            except ConnectionError:
                pass
            except Exception as error:
                self._tell(f"A program was disconnected: {message_of(error)}.")

    async def _read_packet(self, connection: socket.socket, header: bytes) -> None:
        room = self._most_bytes - self._arriving
        kind, size = parse_header(header, min(self.received.longest_packet, room))
        self._arriving += size
        try:
            # Unlike a bytearray, it takes memory only as the bytes arrive.
            await self._fill(connection, payload := np.empty(size, np.uint8).data)
            self._take(parse(kind, payload))
        finally:
            self._arriving -= size

    async def _fill(self, connection: socket.socket, rest: memoryview) -> None:
        while rest:
            if not (count := await self._loop.sock_recv_into(connection, rest)):
                raise FileError("it stopped in the middle of a packet")
            rest = rest[count:]

    def _take(self, packet: Packet) -> None:
        before = self.received.pictures.get(packet.name, ())
        layers = self.received.take(packet)
        if before is not self.received.pictures.get(packet.name, ()):
            for gone in before:  # or their timers would keep their pixels
                if isinstance(gone, Layer) and gone in self._waiting:
                    self._waiting.pop(gone).cancel()
        if not isinstance(packet, Close) and packet.focus:
            self.focus[:] = [packet.name]
        for layer in layers:
            if isinstance(packet, Update) and layer.ends_with(packet):
                self._publish(layer)
            elif layer not in self._waiting:
                seconds = _WAIT_SECONDS + _WAIT_PER_BYTE * layer.pixels.nbytes
                self._waiting[layer] = self._loop.call_later(seconds, self._publish, layer)
        if not layers:
            self._changed()

    def _publish(self, layer: Layer) -> None:
        if timer := self._waiting.pop(layer, None):
            timer.cancel()
        layer.publish()
        self._changed()

    def _tell(self, problem: str) -> None:
        self.problem[:] = [problem]
        self._changed()
