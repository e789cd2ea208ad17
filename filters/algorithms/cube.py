"""Reads .cube files: a 1D table, a 3D table, or the first before the second."""

import array
import functools
import hashlib
import io
import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from culens.filters.framework.names import suggestion
from culens.model.colour import Floats
from culens.model.errors import FileError

MOST_BYTES = 768 * 2**20
_LARGEST_SIZE = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": 256}
_NUMBERS_AFTER = dict.fromkeys(_LARGEST_SIZE, 1) | {"DOMAIN_MIN": 3, "DOMAIN_MAX": 3}
_NUMBERS_AFTER |= {"LUT_1D_INPUT_RANGE": 2, "LUT_3D_INPUT_RANGE": 2}
_NUMBERS_AFTER |= {"LUT_IN_VIDEO_RANGE": 0, "LUT_OUT_VIDEO_RANGE": 0}
_VIDEO_BLACK, _VIDEO_SPAN = 64 / 1023, 876 / 1023


@dataclass(frozen=True, eq=False)
class Table:
    size: int
    entries: Floats  # RGB and a fourth value as padding; red changes fastest
    low: Floats  # a colour's position in the table is (colour - low) * scale
    scale: Floats


@dataclass(frozen=True)
class Cube:
    digest: bytes
    curves: Table | None = field(compare=False)
    lattice: Table | None = field(compare=False)


def make_table(size: int, colours: Floats, low: Floats, high: Floats) -> Table:
    entries = np.pad(colours.astype(np.float32), ((0, 0), (0, 1)))
    entries.flags.writeable = False  # so that the card keeps its copy
    return Table(size, entries, low.astype(np.float32), ((size - 1) / (high - low)).astype("f4"))


def read_cube(name: str) -> Cube:
    """Parses again only when the file has changed."""
    try:
        path = Path(name).expanduser()
        status = path.stat()
        if status.st_size > MOST_BYTES:
            raise ValueError(f"it is past the limit of {MOST_BYTES // 2**20} MB for a LUT")
        return _read(path.absolute(), status.st_mtime_ns, status.st_ctime_ns, status.st_size)
    except OSError as error:
        raise FileError(f"{name}: {error.strerror}") from None
    except (ValueError, RuntimeError) as error:
        raise FileError(f"{name}: {error}") from None


@functools.lru_cache(maxsize=8)
def _read(path: Path, *_stamp: int) -> Cube:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES)
    return Cube(hashlib.sha256(content).digest(), *_tables(*_parsed(content)))


def _lines(content: bytes) -> io.TextIOWrapper:
    # Only titles and comments hold other than ASCII, and neither is used.
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace")


def _parsed(content: bytes) -> tuple[dict[str, list[float]], Floats]:
    header: dict[str, list[float]] = {}
    values = array.array("f")
    expected = last = 0
    for number, line in enumerate(_lines(content), 1):
        words = line.partition("#")[0].split()
        if not words or words[0].upper().startswith("TITLE"):
            continue
        last = number
        try:
            if "\0" in line:
                raise ValueError("this is not plain text; save the LUT as ASCII or UTF-8")
            if words[0][0].isalpha() and words[0].lower() not in ("nan", "inf"):
                expected += _read_keyword(words, header)
            elif len(values) < 3 * expected:
                values.extend(_numbers(words, 3))
                rows = _plain_rows(content, number, expected) if len(values) == 3 else None
                if rows is not None:
                    return header, rows
            elif expected:
                raise ValueError(f"the size calls for {expected} rows, and this is one more")
            else:
                raise ValueError("LUT_1D_SIZE or LUT_3D_SIZE must come before the rows")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
    if not expected:
        raise ValueError("there is no LUT_1D_SIZE or LUT_3D_SIZE, so it is not a .cube file")
    if (count := len(values) // 3) < expected:
        raise ValueError(f"line {last}: the file ends after {count} of {expected} rows")
    return header, np.reshape(values, (-1, 3))


def _plain_rows(content: bytes, first_line: int, count: int) -> Floats | None:
    """Ten times as fast as line by line, which is left to find what is wrong with the others."""
    try:
        rows = np.loadtxt(_lines(content), np.float32, skiprows=first_line - 1, ndmin=2)
    except ValueError:
        return None
    return rows if rows.shape == (count, 3) and (np.abs(rows) < 1e37).all() else None


def _read_keyword(words: list[str], header: dict[str, list[float]]) -> int:
    """Returns how many rows the keyword calls for."""
    keyword = words[0].upper()
    if keyword not in _NUMBERS_AFTER:
        raise ValueError(f"{words[0]!r:.40} is no keyword{suggestion(keyword, _NUMBERS_AFTER)}")
    if keyword in header:
        raise ValueError(f"{keyword} is given twice")
    values = header[keyword] = _numbers(words[1:], _NUMBERS_AFTER[keyword])
    domain = zip(header.get("DOMAIN_MIN", ()), header.get("DOMAIN_MAX", ()), strict=False)
    if any(low >= high for low, high in [*domain, *[values] * (len(values) == 2)]):
        raise ValueError("a range must end above its start")
    if keyword not in _LARGEST_SIZE:
        return 0
    if values[0] % 1 or not 2 <= values[0] <= _LARGEST_SIZE[keyword]:
        raise ValueError(f"{keyword} must be a whole number from 2 to {_LARGEST_SIZE[keyword]}")
    return int(values[0] ** (3 if keyword == "LUT_3D_SIZE" else 1))


def _numbers(words: list[str], count: int) -> list[float]:
    try:
        values = [float(word) for word in words]
    except ValueError:
        values = [math.nan]
    if len(values) != count or not all(abs(value) < 1e37 for value in values):
        text = " ".join(words)
        hint = "; use spaces between numbers and points within them" if "," in text else ""
        raise ValueError(f"expected {count} finite numbers, not {text!r:.60}{hint}")
    return values


def _tables(header: dict[str, list[float]], rows: Floats) -> list[Table | None]:
    kinds = [kind for kind in ("1D", "3D") if f"LUT_{kind}_SIZE" in header]
    tables: dict[str, Table] = {}
    for kind in kinds:
        size = int(header[f"LUT_{kind}_SIZE"][0])
        colours, rows = np.split(rows, [size if kind == "1D" else size**3])
        low, high = (np.full(3, end) for end in header.get(f"LUT_{kind}_INPUT_RANGE", (0.0, 1.0)))
        if kind == kinds[0]:
            low = np.array(header.get("DOMAIN_MIN", low))
            high = np.array(header.get("DOMAIN_MAX", high))
            if "LUT_IN_VIDEO_RANGE" in header:
                low, high = (low - _VIDEO_BLACK) / _VIDEO_SPAN, (high - _VIDEO_BLACK) / _VIDEO_SPAN
        if kind == kinds[-1] and "LUT_OUT_VIDEO_RANGE" in header:
            colours = (colours - _VIDEO_BLACK) / _VIDEO_SPAN
        if (low >= high).any():
            raise ValueError("DOMAIN_MAX must be above DOMAIN_MIN")
        tables[kind] = make_table(size, colours, low, high)
    return [tables.get("1D"), tables.get("3D")]
