"""What `culens compare --require` takes."""

import operator
import re
from typing import NamedTuple

from culens.api.comparing import METRICS, Comparison
from culens.model.errors import UsageError

_RELATIONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, "=": operator.eq}
_RELATIONS |= {">": operator.gt, "<": operator.lt, "≥": operator.ge, "≤": operator.le}
_NUMBER = r"[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf)"
_FORM = re.compile(rf"(\w++)\s*+({'|'.join(_RELATIONS)})\s*+({_NUMBER})\s*+(?:db)?")


class Requirement(NamedTuple):
    metric: str
    relation: str
    bound: float

    def __str__(self) -> str:
        return f"{self.metric}{self.relation}{self.bound:.10g}"

    def is_met_by(self, comparison: Comparison) -> bool:
        """NaN meets none."""
        return bool(_RELATIONS[self.relation](getattr(comparison, self.metric), self.bound))


def requirements_in(text: str) -> list[Requirement]:
    """Several are parted by commas or by `and`."""
    requirements = []
    for part in re.split(r",|\band\b", text.lower()):
        if not (found := _FORM.fullmatch(part.strip())):
            raise UsageError(
                f'a requirement looks like "psnr>40" or "ssim>=0.98", not {text!r:.80}; '
                f"the metrics are {', '.join(METRICS)}"
            )
        if found[1] not in METRICS:
            raise UsageError(
                f"there is no metric {found[1]!r:.80}; the metrics are {', '.join(METRICS)}"
            )
        requirements.append(Requirement(found[1], found[2], float(found[3])))
    return requirements
