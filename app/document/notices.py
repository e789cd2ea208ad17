"""Messages for the user."""

from dataclasses import dataclass

from culens.document.events import Event


@dataclass(frozen=True)
class Notice:
    """Plain text for the user. An error stays until it is dismissed or its topic is settled."""

    text: str
    is_error: bool = False
    topic: str = ""


class Notifier:
    """A new notice takes the place of the last one with its topic."""

    def __init__(self) -> None:
        self.noticed: Event[[Notice]] = Event()
        self.settled: Event[[str]] = Event()  # notices of this topic no longer hold

    def say(self, text: str, topic: str = "") -> None:
        self.noticed.emit(Notice(text, topic=topic))

    def complain(self, text: str, topic: str = "") -> None:
        self.noticed.emit(Notice(text, is_error=True, topic=topic))
