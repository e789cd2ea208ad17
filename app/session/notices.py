"""Messages for the user."""

from collections.abc import Callable
from dataclasses import dataclass, field

from culens.session.events import Event


@dataclass(frozen=True)
class Notice:
    """Plain text for the user. An error or an offer stays until it is dismissed or settled."""

    text: str
    is_error: bool = False
    topic: str = ""
    button: str = ""
    accept: Callable[[], object] | None = field(default=None, compare=False)


class Notifier:
    """A new notice takes the place of the last one with its topic."""

    def __init__(self) -> None:
        self.noticed: Event[[Notice]] = Event()
        self.settled: Event[[str]] = Event()  # notices of this topic no longer hold

    def say(self, text: str, topic: str = "") -> None:
        self.noticed.emit(Notice(text, topic=topic))

    def offer(self, text: str, topic: str, button: str, accept: Callable[[], object]) -> None:
        self.noticed.emit(Notice(text, topic=topic, button=button, accept=accept))

    def complain(self, text: str, topic: str = "") -> None:
        self.noticed.emit(Notice(text, is_error=True, topic=topic))
