"""The layers that an EXR file's parts and the dots in its channels' names make."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from culens.files.metadata.exr_extras import DATA_CHANNEL
from culens.model.errors import FileError

Layer = tuple[int, tuple[str, ...]]  # its part, and its channels in the order of a pixel

_COLOURS = ("R G B", "RED GREEN BLUE", "X Y Z", "U V W", "X Y", "U V", "R G", "Y")


def is_alpha(name: str) -> bool:
    return _suffix(name).upper() in ("A", "ALPHA")


def is_data(name: str) -> bool:
    return _suffix(name).lower() == DATA_CHANNEL


def main_channels(names: Collection[str]) -> list[str]:
    """The main layer's colour and alpha, else the first channel."""
    layers = {_prefix(name) for name in names}
    # Blender calls its main layer Combined.
    for layer in sorted(layers, key=lambda layer: (layer != "", "Combined" not in layer, layer)):
        for colours in ("RGB", "Y"):
            if all(layer + colour in names for colour in colours):
                last = [each for each in ("A", DATA_CHANNEL) if layer + each in names][:1]
                return [layer + channel for channel in (*colours, *last)]
    return [min(names)]


def layers_of(parts: Sequence[tuple[str, Collection[str]]]) -> dict[str, Layer]:
    """From each part's name and channels. The first holds what is read by default."""
    layers: dict[str, Layer] = {}
    for index, (part, names) in enumerate(parts):
        main, groups = main_channels(names)[0], _groups(names)
        for name, channels in sorted(groups.items(), key=lambda group: main not in group[1]):
            if len(parts) > 1 and part and not f"{name}.".startswith(f"{part}."):
                name = part if main in channels else f"{part}.{name}"
            layers[f"{name} (part {index})" if name in layers else name] = index, channels
    return layers


def find_layer(name: str, layers: dict[str, Layer]) -> Layer:
    """Also by the end of its name or in another case, or one channel, where that names only one."""
    channels = [(each, (part, (each,))) for part, own in layers.values() for each in own]
    groups = [(_prefix(own[0])[:-1], (part, own)) for part, own in layers.values()]
    candidates, typed = [*layers.items(), *groups], name.strip().casefold()
    for found in (
        {layers[name]} if name in layers else set(),
        {layer for key, layer in candidates if key and f".{key.casefold()}".endswith(f".{typed}")},
        {layer for key, layer in channels if key.casefold() == typed},
    ):
        if len(found) == 1:
            return found.pop()
    raise FileError(f"it has no layer {name!r:.80}; its layers are {', '.join(layers)}")


def _groups(names: Collection[str]) -> dict[str, tuple[str, ...]]:
    by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for name in sorted(names):
        own, key = by_prefix[_prefix(name)], _suffix(name).upper()
        own[name if key in own else key] = name
    groups = {}
    for prefix, own in by_prefix.items():
        keys = next((each.split() for each in _COLOURS if {*each.split()} <= own.keys()), [])
        if keys == ["Y"]:  # luminance and chroma are read as one
            own = {key: name for key, name in own.items() if key not in ("RY", "BY")}
        if len(keys) != 2:
            keys += [key for key in own if keys and (is_alpha(key) or is_data(key))][:1]
        keys = keys or [*own] * (len(own) == 1)
        if together := tuple(own.pop(key) for key in keys):
            groups[prefix[:-1] or "".join(together)] = together
        groups |= {name: (name,) for name in own.values()}
    return groups


def _prefix(name: str) -> str:
    return name[: name.rfind(".") + 1]


def _suffix(name: str) -> str:
    return name.rpartition(".")[2]
