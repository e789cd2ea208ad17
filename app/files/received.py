"""The pictures that programs have sent, put together from their tiles."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from culens.files.channels import unpremultiply
from culens.files.codecs.decoding import check_size
from culens.files.codecs.exr import is_alpha, layers_of
from culens.files.display_range import find_display_range, valid_sample
from culens.files.packets import Close, Create, Open, Packet, Select, Update
from culens.model.errors import FileError
from culens.model.image import Image
from culens.model.missing import last_is_data
from culens.model.samples import ValueRange

_MOST_LAYERS = 4096
_BESIDES_PIXELS = 2**24  # bytes of a packet


class Layer:
    """Channels that are shown together, grouped as an EXR's are."""

    def __init__(self, create: Create, name: str, channels: tuple[str, ...]) -> None:
        self.picture, self.channels = create.name, channels
        self.title = f"{create.name}: {name}" if name else create.name
        self.image: Image | None = None  # for other threads; it never changes its pixels
        self._has_alpha = len(channels) in (2, 4) and is_alpha(channels[-1])
        count = 3 if len(channels) == 2 and not self._has_alpha else len(channels)
        self.pixels = np.zeros((create.height, create.width, count), np.float32)
        if self._has_alpha:  # many programs make RGBA, and then send only RGB
            self.pixels[..., -1] = 1
        self._is_opaque, self._is_shared = True, False
        self._shown: ValueRange | None = None

    def room_beyond(self, tile: Update) -> tuple[int, int]:
        """The columns to its right, and the rows below it."""
        (height, width), (rows, columns) = tile.planes[0].shape, self.pixels.shape[:2]
        return columns - tile.left - width, rows - tile.top - height

    def ends_with(self, tile: Update) -> bool:
        """Whether a frame that is sent in the usual order is whole now."""
        last_colour = self.channels[-1 - self._has_alpha]
        return last_colour in tile.channels and not any(self.room_beyond(tile))

    def write(self, tile: Update) -> None:
        if self._is_shared:
            self.pixels, self._is_shared = self.pixels.copy(), False
        height, width = tile.planes[0].shape
        target = self.pixels[tile.top : tile.top + height, tile.left : tile.left + width]
        if tile.interleaved is not None and self.channels == (*tile.channels,):
            target[..., : len(self.channels)] = tile.interleaved
        else:
            for name, plane in zip(tile.channels, tile.planes, strict=True):
                if name in self.channels:
                    target[..., self.channels.index(name)] = plane
        if self._has_alpha and self._is_opaque:
            self._is_opaque = bool((target[..., -1] == 1).all())

    def publish(self) -> None:
        """Sets `image`. Opaque pixels are copied only when the next tile comes."""
        pixels = self.pixels
        alpha = self._has_alpha and (self._is_opaque or not last_is_data(pixels, True))
        is_divided = alpha and not self._is_opaque
        self._is_shared = not is_divided
        pixels = unpremultiply(pixels) if is_divided else pixels
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        image = Image(pixels, linear=True, alpha=alpha or self.pixels.shape[2] % 2 == 1)
        # The range only widens, so that the picture does not flicker.
        if found := find_display_range(valid_sample(image), linear=True):
            low, high = self._shown or found
            found = self._shown = min(low, found[0]), max(high, found[1])
        emits_light = is_divided and bool(pixels[pixels[..., -1] == 0].any())
        metadata = replace(image._metadata, display_range=found, emits_light=emits_light)
        self.image = replace(image, _metadata=metadata)


class SentFile:
    """A file that a program has asked to see."""

    def __init__(self, packet: Open) -> None:
        self.picture, self.path, self.layer = packet.name, Path(packet.name), packet.layer
        self.title = packet.name


Entry = Layer | SentFile


class Received:
    """One thread feeds it, and any may read `pictures`, which is replaced and never changed."""

    def __init__(self, most_bytes: int, warn: Callable[[str], object]) -> None:
        self.pictures: dict[str, tuple[Entry, ...]] = {}
        self.longest_packet = _BESIDES_PIXELS
        self._most_bytes, self._warn = most_bytes, warn
        self._has_had_drawing = False

    def take(self, packet: Packet) -> list[Layer]:
        """Returns the layers that have changed. Raises FileError."""
        match packet:
            case Create():
                return self._create(packet)
            case Open():
                self._check_room(packet.name, 1, 0)
                self._replace(packet.name, SentFile(packet))
            case Close():
                self._replace(packet.name)
            case _ if packet.name not in self.pictures:
                self._warn(f"No picture is called {packet.name!r:.80}, so a packet was skipped.")
            case Update():
                return self._update(packet)
            case Select(has_drawing=True) if not self._has_had_drawing:
                self._has_had_drawing = True  # they tend to come with every frame
                self._warn("A program sent vector graphics, which culens does not draw.")
        return []

    def _layers(self, name: str) -> list[Layer]:
        return [each for each in self.pictures.get(name, ()) if isinstance(each, Layer)]

    def _bytes_of(self, name: str) -> int:
        return sum(layer.pixels.nbytes for layer in self._layers(name))

    def _check_room(self, name: str, count: int, size: int) -> None:
        others = self.pictures.keys() - {name}
        if count + sum(len(self.pictures[each]) for each in others) > _MOST_LAYERS:
            raise FileError(f"there would be over {_MOST_LAYERS} pictures and layers; close some")
        if size + sum(map(self._bytes_of, others)) > self._most_bytes:
            raise FileError(f"the pictures would take over {self._most_bytes // 2**20:,} MB")

    def _replace(self, name: str, *entries: Entry) -> None:
        self.pictures = {key: own for key, own in (self.pictures | {name: entries}).items() if own}
        self.longest_packet = _BESIDES_PIXELS + max(map(self._bytes_of, self.pictures), default=0)

    def _create(self, packet: Create) -> list[Layer]:
        check_size(packet.width, packet.height)
        groups = layers_of([("", {*packet.channels})])
        planes = sum(len(own) + (len(own) == 2) for _, own in groups.values())
        self._check_room(packet.name, len(groups), 4 * planes * packet.width * packet.height)
        layers = [
            Layer(packet, name if len(groups) > 1 else "", channels)
            for name, (_, channels) in groups.items()
        ]
        # A program that creates each frame anew would otherwise replace it before it is seen.
        earlier = {each.title: each.image for each in self._layers(packet.name)}
        for layer in layers:
            layer.image = earlier.get(layer.title)
        self._replace(packet.name, *layers)
        return layers

    def _update(self, tile: Update) -> list[Layer]:
        layers = [each for each in self._layers(tile.name) if {*each.channels} & {*tile.channels}]
        if unknown := {*tile.channels}.difference(*(each.channels for each in layers)):
            self._warn(f"{tile.name:.80} has no channel {min(unknown)!r:.40}, so that was skipped.")
        if layers and min(tile.left, tile.top, *layers[0].room_beyond(tile)) < 0:
            self._warn(f"A tile lies outside {tile.name:.80}, so it was skipped.")
            return []
        for layer in layers:
            layer.write(tile)
        return layers
