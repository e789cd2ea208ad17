"""Colours CUDA source."""

from PySide6.QtCore import QRegularExpression
from PySide6.QtGui import QColor, QSyntaxHighlighter

from culens.ui.theme import ACCENT, DIM

_KEYWORDS = (
    "auto|block|break|buffer|case|const|constexpr|continue|default|do|else|false|for|if|inline|over|parameter"
    "|pass|return|static|struct|switch|template|true|typename|using|while|__\\w+__"
)
_TYPES = (
    "Image|bool|char|choice|colou?r|double|(?:float|u?int|uchar)[234]?|long|short|unsigned|void"
)
_RULES = [
    (QRegularExpression(pattern), QColor(colour))
    for pattern, colour in (
        (r"\b\w+(?=\s*\()", "#e3d294"),
        (rf"\b(?:{_KEYWORDS})\b|^\s*#\s*\w+", "#d19fe8"),
        (rf"\b(?:{_TYPES})\b", ACCENT.name()),
        (r"(?<![\w.])\.?\d(?:[eE][-+]|[\w.])*", "#a8d79a"),
    )
]
_COMMENT = QRegularExpression(r"//.*|/\*.*?(?:\*/|($))")
_IN_COMMENT = 1


class Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str) -> None:
        for pattern, colour in _RULES:
            matches = pattern.globalMatch(text)
            while matches.hasNext():
                match = matches.next()
                self.setFormat(match.capturedStart(), match.capturedLength(), colour)
        self.setCurrentBlockState(0)
        opening = "/*" if self.previousBlockState() == _IN_COMMENT else ""
        comments = _COMMENT.globalMatch(opening + text)
        while comments.hasNext():
            match = comments.next()
            start, end = max(match.capturedStart() - len(opening), 0), match.capturedEnd()
            self.setFormat(start, end - len(opening) - start, DIM)
            self.setCurrentBlockState(_IN_COMMENT if match.capturedStart(1) >= 0 else 0)
