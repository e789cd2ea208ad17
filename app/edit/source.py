"""The settings with which a raw file or a merge becomes the picture that steps start from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from culens.filters.framework.names import NEXT_PAIR, canonical, suggestion
from culens.filters.framework.parameters import Parameter
from culens.model.errors import UsageError
from culens.model.temperature import COOLEST, MOST_TINT, WARMEST

TEMPERATURE = Parameter(
    "float",
    5500.0,
    "The colour of the light that should look white. Higher warms the picture.",
    "temperature",
    COOLEST,
    WARMEST,
    unit="K",
    slider=(2000, 15_000),
    curve="log",
    colours=((0.62, 0.15, 255), (0.75, 0, 0), (0.8, 0.15, 80)),
)
TINT = Parameter(
    "float",
    0.0,
    "From green to magenta. Daylight has about 10.",
    "tint",
    -MOST_TINT,
    MOST_TINT,
    colours=((0.72, 0.16, 145), (0.75, 0, 0), (0.68, 0.18, 335)),
)
SHARPENING = Parameter(
    "float",
    0.0,
    "Restores the detail that lens and sensor have softened. It spares noise and colour fringes.",
    "sharpening",
    0,
    4,
)
_LENS_WORDS = {"auto": "auto", "none": "none", "off": "none"}
_PARAMETERS = (
    Parameter("choice", None, "", "raw", choices=("linear",)),
    TEMPERATURE,
    TINT,
    SHARPENING,
    Parameter("bool", None, "", "baseline_exposure"),
    Parameter("bool", None, "", "measure_fringes"),
    Parameter("lens", None, "", "lens"),
    Parameter("choice", None, "", "developer", choices=("libraw",)),
    Parameter("text", None, "", "merge"),
    Parameter("text", None, "", "buffer"),
)


@dataclass(frozen=True, kw_only=True)
class SourceSettings:
    """How a camera's raw file is developed. It may stand among the steps of any call.

    `raw="linear"` gives unclipped light in place of the finished picture. `temperature` and `tint`
    are otherwise as shot. `sharpening`, `baseline_exposure` and `measure_fringes` are otherwise
    only in the finished picture. `lens` is a name or "none". `developer` is for older saved edits.
    `merge` changes the settings of a merge's recipe, as in "hdr deghost=1 align=false".
    `buffer` says what a file without a header holds, as in "1920x1080_nv12".
    """

    raw: Literal["linear"] | None = None
    temperature: float | None = None
    tint: float | None = None
    sharpening: float | None = None
    baseline_exposure: bool | None = None
    measure_fringes: bool | None = None
    lens: str | None = None
    developer: Literal["libraw"] | None = None
    merge: str | None = None
    buffer: str | None = None

    def __post_init__(self) -> None:
        given = self.values()
        for parameter in (each for each in _PARAMETERS if each.name in given):
            try:
                object.__setattr__(self, parameter.name, parameter.checked(given[parameter.name]))
            except ValueError as error:
                if len(parameter.choices) != 1:
                    raise UsageError(str(error)) from None
                name, legal = parameter.name, parameter.choices[0]
                raise UsageError(
                    f'{name} must be "{legal}" or None, not {given[name]!r:.40}'
                ) from None
        # One spelling for each meaning, so that equal settings compare equal.
        word = _LENS_WORDS.get(canonical(self.lens or ""), self.lens)
        object.__setattr__(self, "lens", word)

    def __bool__(self) -> bool:
        return bool(self.values())

    def __or__(self, later: "SourceSettings") -> "SourceSettings":
        return SourceSettings(**self.values() | later.values())

    def __repr__(self) -> str:
        pairs = (f"{name}={value!r}" for name, value in self.values().items())
        return f"SourceSettings({', '.join(pairs)})"

    def values(self) -> dict[str, Any]:
        """Those that are set."""
        return {name: value for name, value in vars(self).items() if value is not None}


NO_SETTINGS = SourceSettings()


def settings_from(values: Mapping[str, Any]) -> SourceSettings:
    """From names and values as people type them."""
    names = {canonical(each.name): each.name for each in _PARAMETERS}
    for typed in (each for each in values if canonical(each) not in names):
        hint = suggestion(typed, [*names.values()])
        raise UsageError(f"a raw file has no setting {typed!r:.80}{hint}")
    return SourceSettings(**{names[canonical(typed)]: value for typed, value in values.items()})


def as_settings(given: object) -> SourceSettings:
    """From text such as `linear,temperature=5500` too."""
    if isinstance(given, SourceSettings):
        return given
    if not (isinstance(given, str) and "=" in given):
        return SourceSettings(raw=given)  # type: ignore[arg-type]
    pairs = (pair.partition("=") for pair in NEXT_PAIR.split(given))
    return settings_from(
        dict((key, value) if equals else ("raw", key) for key, equals, value in pairs)
    )


def settings_text(settings: SourceSettings) -> str:
    """The form for a command line, which `as_settings` reads back exactly."""
    values = settings.values()
    pairs = (
        f"{each.name}={each.text(values[each.name])}" for each in _PARAMETERS if each.name in values
    )
    return ",".join(pairs).removeprefix("raw=")
