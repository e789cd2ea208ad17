"""What `culens info` prints. It loads neither Typer, nor an engine, nor any filter."""

import json
from pathlib import Path

from culens.cli.streams import DASH, streams_for
from culens.engine.native import traits_of
from culens.files.metadata.record import FileMetadata
from culens.files.video.record import VideoMetadata
from culens.render.reading import read_outline
from culens.session.facts import facts_of, light_in, timing_of


def describe(file: str, as_json: bool) -> None:
    with streams_for(file) as streams:
        image = read_outline(*streams.inputs(file))
        facts = facts_of(image, None if file == DASH else Path(file))
    traits, metadata = traits_of(image), FileMetadata.of(image._metadata)
    if as_json:
        described = {
            "format": metadata.file_format,
            "width": traits.width,
            "height": traits.height,
            "channels": traits.channels,
            "dtype": image.pixels.dtype.name,
            "depth": facts["Depth"],
            "linear": traits.encoding.is_linear,
            "frames": metadata.frame_count,
            "axes": dict(metadata.axes),
            "layers": metadata.layers,
        }
        if light := light_in(image):
            described |= light._asdict()
        if timing := timing_of(image):
            described |= {"fps": timing[0], "duration": timing[1]}
        if isinstance(metadata, VideoMetadata):
            sounds = [each._asdict() for each in metadata.sounds]
            described |= {"codec": metadata.codec, "sound": sounds}
        print(json.dumps(described, indent=2))
        return
    facts["Layers"] = ", ".join(metadata.layers)
    for name, text in facts.items():
        if text:  # a file's own text must not steer the terminal
            print(f"{name:<16}{''.join(c if c.isprintable() else ascii(c)[1:-1] for c in text)}")
