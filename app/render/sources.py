"""Where frames come from."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from weakref import WeakValueDictionary

from culens.files.metadata.record import FileMetadata, Raw
from culens.files.reading import read_frames
from culens.files.stamps import stamp_of
from culens.model.errors import FileError
from culens.model.image import Image


class Source(ABC):
    """Frames that are counted from 0. Each is an Image, with its own size and duration.

    Any thread may ask for one. Sources with equal keys are equal, and have the same frames.
    """

    is_live = False  # frames keep coming, so the newest never cancels the one being drawn

    def __init__(self, key: Hashable) -> None:
        self.key = key
        self._held: WeakValueDictionary[int, Image] = WeakValueDictionary()
        self._reading = threading.Lock()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __bool__(self) -> bool:
        return True  # Python would ask for the length, which can mean reading the file

    @abstractmethod
    def __len__(self) -> int: ...

    def frame(self, index: int) -> Image:
        """While anyone holds that frame it is the same object, and comes without waiting."""
        if image := self._held.get(index):
            return image
        with self._reading:
            return self._held.get(index) or self._held.setdefault(index, self._read(index))

    def times(self) -> Sequence[float]:
        """When each frame starts, in seconds, and then the end. Empty where frames have no time."""
        return ()

    def at_hand(self) -> list[int]:
        """The frames that would come without waiting."""
        return [getattr(each, "key", 0) for each in self._held.valuerefs()]

    def in_order(self, indices: Sequence[int]) -> Iterator[Image]:
        """For an export, which is this source's only reader."""
        for index, repeats in groupby(indices):
            image = self.frame(index)
            yield from (image for _ in repeats)

    def close(self) -> None:  # noqa: B027
        """Lets go of any file. It may still be read afterwards."""

    @abstractmethod
    def _read(self, index: int) -> Image: ...


class Still(Source):
    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self._image = image

    def __len__(self) -> int:
        return 1

    def _read(self, index: int) -> Image:
        return self._image


class FileSource(Source):
    """A file's picture, pages or animation. Reading them in order costs one frame each."""

    def __init__(
        self,
        path: Path,
        known: Image | None = None,
        stays_open: bool = False,
        raw: Raw = None,
        layer: str | None = None,
    ) -> None:
        """`known` is a frame that has been read. Pages are quicker if the file `stays_open`."""
        self.path, self.stamp, self._stays_open = path, stamp_of(path), stays_open
        self.raw, self.layer = raw, layer
        super().__init__((path, self.stamp, raw, layer))
        self._metadata = known._metadata if known else None
        self._decoder: tuple[int, Iterator[Image]] | None = None  # with its next frame's index
        if known:
            self._held[known._metadata.frame] = known

    def __len__(self) -> int:
        return (self._metadata or self.frame(0)._metadata).frame_count

    def times(self) -> Sequence[float]:
        return FileMetadata.of(self._metadata or self.frame(0)._metadata).starts

    def close(self) -> None:
        self._decoder = None

    def _read(self, index: int) -> Image:
        decoder, self._decoder = self._decoder, None
        is_ahead = decoder and decoder[0] <= index and (decoder[0] == index or self.times())
        frames = (
            islice(decoder[1], index - decoder[0], None)
            if decoder and is_ahead
            else read_frames(self.path, index, raw=self.raw, layer=self.layer)
        )
        metadata = (image := next(frames))._metadata
        self._metadata = self._metadata or metadata
        if metadata.origin != self._metadata.origin:
            raise FileError(f"{self.path} has changed since it was read")
        # An animation's decoder has closed its file. Windows would lock one that is left open.
        if (self._stays_open or metadata.frame_seconds) and index + 1 < metadata.frame_count:
            self._decoder = index + 1, decoder[1] if decoder and is_ahead else frames
        return image
