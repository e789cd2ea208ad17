"""OpenColorIO, which is an extra: a step that converts, and its views for the window."""

import contextlib
import functools
import os
from collections.abc import Hashable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from culens.filters.algorithms.cube import Cube, make_table
from culens.filters.colour import lut
from culens.filters.custom.functions import PythonFilter
from culens.filters.framework import Array, Traits
from culens.filters.framework.filter import Needs
from culens.filters.framework.parameters import Parameter, declared, path
from culens.filters.framework.strips import in_strips
from culens.model.colour import SRGB
from culens.model.errors import UsageError
from culens.model.image import Library
from culens.model.placement import Region

# What configs call linear light in sRGB's primaries. The last is any config's best guess.
_LINEAR_SRGB = "lin_rec709_srgb", "lin_rec709", "lin_srgb", "Linear Rec.709", "scene_linear"
_BRIGHTEST, _TOE = 256, 0.05  # the light that a view's table reaches, and where its steps widen
_CURVE_SIZE, _LATTICE_SIZE = 8192, 65


def _text(default: str, help: str) -> Any:
    return declared(Parameter("text", default, help))


class Ocio(PythonFilter):
    """Converts the numbers from one OpenColorIO colour space to another, on the CPU."""

    source: str = _text("scene_linear", "The colour space that the numbers are in.")
    target: str = _text("scene_linear", "The colour space that they are converted to.")
    config: str | os.PathLike[str] = path(
        "The .ocio file. Without one it is $OCIO, or else the built-in ACES config."
    )

    label, menu = "OpenColorIO", "Colour"

    def revision(self) -> Hashable:
        return str(self._processor().getCacheID())

    def _input_region(self, region: Region, traits: Traits) -> Needs | None:
        return Needs(region)

    def _library(self, traits: Traits) -> Library:
        return "numpy"

    def _on_host(self, colour: Array, traits: Traits) -> Array:
        converted = _applied(self._processor(), colour)
        return converted if traits.colours == 3 else converted[..., 1:2].copy()

    def _processor(self) -> Any:
        with _opened(os.fspath(self.config)) as config:
            for name in self.source, self.target:
                if not (config.getColorSpace(name) or config.getNamedTransform(name)):
                    known = ", ".join(config.getColorSpaceNames())
                    raise UsageError(
                        f"ocio: there is no colour space {name!r:.80}, only {known:.900}"
                    )
            return config.getProcessor(self.source, self.target).getDefaultCPUProcessor()


class Lut(lut.Lut):
    """A view of the config's default display, as a table, so that it is as quick as any other.

    The kernel's struct goes by the class's name.
    """

    view: str = _text("", "The view's name.")

    cuda_file = lut.Lut.cuda_file

    def revision(self) -> Cube:
        return _baked(self.view)


def views() -> list[str]:
    with _opened("") as config:
        return [*config.getViews(config.getDefaultDisplay())]


@contextlib.contextmanager
def _opened(name: str) -> Iterator[Any]:
    try:
        library = import_module("PyOpenColorIO")
    except ImportError:
        raise UsageError('ocio needs OpenColorIO: pip install "culens[ocio]"') from None
    name, changed = os.path.expanduser(name) or os.environ.get("OCIO") or "ocio://default", 0  # noqa: PTH111, may be no path
    with contextlib.suppress(OSError, ValueError):
        changed = Path(name).stat().st_mtime_ns
    try:
        yield _config(library, name, changed)
    except (library.Exception, library.ExceptionMissingFile) as error:
        raise UsageError(f"ocio: {' '.join(str(error).split())}") from None


@functools.lru_cache(maxsize=4)
def _config(library: Any, name: str, changed: int) -> Any:
    return library.Config.CreateFromFile(name)


def _applied(processor: Any, colour: Array) -> Array:
    def strip(rows: Array) -> Array:
        values = np.array(np.broadcast_to(rows, (*rows.shape[:2], 3)), np.float32, order="C")
        processor.applyRGB(values)
        return values

    return in_strips(strip, colour)


@functools.lru_cache(maxsize=4)
def _baked(view: str) -> Cube:
    """From sRGB's values, which go on past white. The curve spreads their stops evenly."""
    top = float(SRGB.encode(np.array(_BRIGHTEST, np.float32)))
    reach, zeros, ones = np.log1p(top / _TOE), np.zeros(3, np.float32), np.ones(3, np.float32)
    curve = np.log1p(np.linspace(0, top, _CURVE_SIZE) / _TOE) / reach
    nodes = SRGB.decode((np.expm1(np.linspace(0, reach, _LATTICE_SIZE)) * _TOE).astype(np.float32))
    light = nodes[np.indices((_LATTICE_SIZE,) * 3)[::-1].reshape(3, _LATTICE_SIZE, -1)]
    with _opened("") as config:
        source = next(filter(config.getColorSpace, _LINEAR_SRGB), _LINEAR_SRGB[-1])
        forward = import_module("PyOpenColorIO").TRANSFORM_DIR_FORWARD
        processor = config.getProcessor(source, config.getDefaultDisplay(), view, forward)
        shown = _applied(processor.getDefaultCPUProcessor(), np.moveaxis(light, 0, 2))
    curves = make_table(
        _CURVE_SIZE,
        curve[:, None].repeat(3, 1).astype(np.float32),
        zeros,
        np.full(3, top, np.float32),
    )
    lattice = make_table(_LATTICE_SIZE, shown.reshape(-1, 3), zeros, ones)
    return Cube(view.encode(), curves, lattice)
