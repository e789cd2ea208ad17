"""Names of exported files from a template such as trip_{number:03}_{stem}."""

import re
from datetime import datetime
from pathlib import Path
from string import Formatter

from culens.files.summary import summary_of
from culens.model.errors import UsageError

_FIELDS = "stem", "number", "date"
_CHOICES = "choose from {stem}, {number} and {date}"


class Template:
    """Its fields are looked up by name, so neither it nor a file's name can reach anything else."""

    def __init__(self, text: str) -> None:
        self.text = text
        try:
            self._parts = list(Formatter().parse(text))
        except ValueError as error:
            raise UsageError(
                f"the name {text!r:.80} has a stray brace ({error}); {_CHOICES}"
            ) from None
        for _, field, specification, conversion in self._parts:
            if field is not None and (field not in _FIELDS or conversion):
                written = field + (f"!{conversion}" if conversion else "")
                raise UsageError(f"the name has no field {{{written:.80}}}; {_CHOICES}")
            if re.search(r"[{}]|[1-9]\d{3}", specification or ""):
                raise UsageError(f"the name cannot format {{{field}}} as {specification!r:.80}")
        self._filled({"stem": "a", "number": 1, "date": datetime(2000, 1, 1)})

    def name_for(self, source: Path, number: int) -> str:
        has_date = any(field == "date" for _, field, _, _ in self._parts)
        date = summary_of(source).taken if has_date else None
        return self._filled({"stem": source.stem, "number": number, "date": date})

    def _filled(self, values: dict[str, object]) -> str:
        name = ""
        for literal, field, specification, _ in self._parts:
            usual = "%Y-%m-%d" if field == "date" else ""
            try:
                name += literal + (format(values[field], specification or usual) if field else "")
            except (ValueError, OverflowError) as error:
                raise UsageError(
                    f"the name cannot format {{{field}}} as {specification!r:.80}: {error}"
                ) from None
        return name
