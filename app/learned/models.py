"""Where the models' files lie, and their download. Nothing else in culens reaches the network."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path

from culens.files.atomic import atomic_write, cannot_write
from culens.model.errors import FileError

_BLOCK = 2**18
_PATIENCE_SECONDS = 30


def has_extra() -> bool:
    return all(map(find_spec, ("safetensors", "threadpoolctl")))


def models_folder() -> Path:
    own = os.environ.get("CULENS_MODELS")
    return Path(own).expanduser() if own else user_data_path("culens", appauthor=False) / "models"


@dataclass
class Model:
    name: str
    purpose: str
    licence: str
    repository: str  # on Hugging Face
    revision: str
    byte_count: int
    sha256: str

    @property
    def path(self) -> Path:
        return models_folder() / f"{self.name}.safetensors"

    @property
    def megabytes(self) -> int:
        return round(self.byte_count / 1e6)

    def state(self) -> Literal["ready", "missing", "damaged"]:
        """Reads the whole file."""
        if not self.path.exists():
            return "missing"
        with self.path.open("rb") as file:
            is_right = hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        return "ready" if is_right else "damaged"

    def download(self, progress: Callable[[int], object] = lambda count: None) -> None:
        """`progress` gets the bytes so far, and may raise to cancel. Raises FileError."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise cannot_write(self.path, error) from error
        with atomic_write(self.path) as file:
            digest = hashlib.sha256()
            for block in self._blocks():
                digest.update(block)
                file.write(block)
                if file.tell() > self.byte_count:
                    break
                progress(file.tell())
            if file.tell() < self.byte_count:
                arrived = f"{file.tell() / 1e6:.0f} of {self.megabytes} MB"
                raise self._failure(f"the download was cut off after {arrived}; try again")
            if digest.hexdigest() != self.sha256:
                raise self._failure("what arrived has the wrong checksum, and was not kept")

    def _blocks(self) -> Iterator[bytes]:
        from http.client import HTTPException
        from urllib.request import urlopen

        hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        url = f"{hub}/{self.repository}/resolve/{self.revision}/model.safetensors"
        try:
            with urlopen(url, timeout=_PATIENCE_SECONDS) as response:
                while block := response.read1(_BLOCK):
                    yield block
        except (OSError, ValueError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            reason = getattr(reason, "strerror", None) or reason
            raise self._failure(f"the connection to {hub} failed ({reason})") from error

    def _failure(self, reason: str) -> FileError:
        return FileError(f"cannot download {self.name}: {reason}")


SAM = Model(
    "sam2.1-hiera-tiny",
    "selects objects",
    "Apache-2.0",
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    155_908_064,
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
)
MODELS = (SAM,)
