"""How the model tells the window of changes and the user of news, without a toolkit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, ParamSpec

Arguments = ParamSpec("Arguments")


class Event(Generic[Arguments]):
    """Calls its listeners at once, in the order in which they connected."""

    def __init__(self) -> None:
        self._listeners: list[Callable[Arguments, object]] = []

    def connect(self, listener: Callable[Arguments, object]) -> None:
        self._listeners.append(listener)

    def disconnect_all(self) -> None:
        self._listeners.clear()

    def emit(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        for listener in tuple(self._listeners):
            listener(*arguments, **keywords)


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


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
