"""All of the model that one window shows."""

from culens.document.browser import Browser
from culens.document.document import Document
from culens.document.exporter import Exporter
from culens.stack import Stack


class Session:
    """It needs no window, so a file can be decoding while the toolkit is still being imported."""

    def __init__(self, engine: str = "auto", stack: Stack = ()) -> None:
        self.engine = engine
        self.document = Document(stack)
        self.browser = Browser(self.document)
        self.exporter = Exporter(self.document, self.browser, engine)

    def close(self) -> None:
        self.exporter.cancel()
        self.document.close()
