"""What there is to say about an image and its file."""

import contextlib
import io
from datetime import datetime
from pathlib import Path

from PIL import ImageCms

from culens.engine.native import traits_of
from culens.files.metadata.exif import camera_facts
from culens.files.metadata.record import FileMetadata, stored_depth
from culens.files.reading import sensor_of
from culens.files.video.record import VideoMetadata
from culens.model.image import Image
from culens.model.placement import Box
from culens.model.temperature import Light, as_shot
from culens.session.events import counted

_MOST_CHARACTERS = 200


def facts_of(image: Image, path: Path | None) -> dict[str, str]:
    """Plain text, by heading. What is absent or damaged is left out."""
    facts = (_file_facts(path) if path else {}) | _pixel_facts(image)
    facts |= _film_facts(image) | camera_facts(image)
    return {name: text[:_MOST_CHARACTERS] for name, text in facts.items() if text}


def _file_facts(path: Path) -> dict[str, str]:
    facts = {"Name": path.name, "Folder": str(path.parent)}
    with contextlib.suppress(OSError):
        status = path.stat()
        size = status.st_size
        facts["File size"] = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
        facts["Modified"] = f"{datetime.fromtimestamp(status.st_mtime):%Y-%m-%d %H:%M}"
    return facts


def _pixel_facts(image: Image) -> dict[str, str]:
    traits, metadata = traits_of(image), image._metadata
    channels = ("Grey", "Grey and alpha", "RGB", "RGBA")[traits.colours + traits.alpha - 1]
    megapixels = traits.width * traits.height / 1e6
    dots = dict.fromkeys(f"{side:.4g}" for side in metadata.resolution or ())
    sides = dict.fromkeys(f"{25400 / side:.4g}" for side in metadata.resolution or ())
    size, profile = f"{traits.width}×{traits.height}", _profile_name(metadata.profile)
    return {
        "Format": metadata.file_format,
        "Size": f"{size}, {megapixels:.1f} MP" if megapixels >= 0.1 else size,
        "Channels": f"{channels} and data" if traits.data_channel else channels,
        "Depth": stored_depth(image),
        "Colour": f"{profile}, linear" if traits.encoding.is_linear else profile,
        "White balance": "{} K, tint {:+g}".format(*light) if (light := light_in(image)) else "",
        "Range": "{:.6g} to {:.6g}".format(*image.value_range) if image.value_range else "",
        "Resolution": "×".join(dots) + " dpi" if dots and not metadata.is_measured else "",
        "Pixel size": "×".join(sides) + " µm" if sides and metadata.is_measured else "",
        "Pixel aspect": f"{metadata.pixel_aspect:.4g}" if metadata.pixel_aspect != 1 else "",
        "Display window": _window(metadata.display_window) if metadata.display_window else "",
        "Frames": str(metadata.frame_count) if metadata.frame_count > 1 else "",
    }


def light_in(image: Image) -> Light | None:
    """What a raw file's camera balanced for."""
    sensor = sensor_of(image)
    return as_shot(sensor) if sensor and sensor.neutral and sensor.colours == 3 else None


def timing_of(image: Image) -> tuple[float, float] | None:
    """A video's or an animation's frames a second, and its seconds."""
    if isinstance(metadata := FileMetadata.of(image._metadata), VideoMetadata):
        return metadata.rate, metadata.seconds
    seconds = metadata.starts[-1] if metadata.starts else 0
    return (metadata.frame_count / seconds, seconds) if seconds else None


def _film_facts(image: Image) -> dict[str, str]:
    if not (timing := timing_of(image)):
        return {}
    facts = {"Frame rate": f"{round(timing[0], 3):g} fps", "Length": f"{round(timing[1], 3):g} s"}
    if isinstance(metadata := image._metadata, VideoMetadata):
        sounds = (
            f"{codec.upper()}, {counted(count, 'channel')}, {rate / 1000:g} kHz"
            for codec, count, rate in metadata.sounds
        )
        facts["Sound"] = "; ".join(sounds) or "None"
    return facts


def _window(box: Box) -> str:
    left, top, right, bottom = map(round, box)
    return f"{right - left}×{bottom - top}, with the data at {-left}, {-top}"


def _profile_name(profile: bytes | None) -> str:
    if profile is None:
        return "sRGB"
    with contextlib.suppress(ImageCms.PyCMSError):
        return " ".join(ImageCms.getProfileDescription(io.BytesIO(profile)).split())
    return "Embedded profile"
