"""All of the model that one window shows."""

from culens.edit.edit import NO_EDIT, Edit
from culens.session.browser import Browser
from culens.session.camera import Camera
from culens.session.culling import Culling
from culens.session.document import Document
from culens.session.exporter import Exporter
from culens.session.loader import Loader
from culens.session.objects import ObjectKeeper
from culens.session.playback import Playback, Speaker
from culens.session.references import References
from culens.session.shoot import Shoot
from culens.session.tasks import Poller
from culens.session.versions import VersionKeeper


class Session:
    """It needs no window, so a file can be decoding while the toolkit is still being imported."""

    def __init__(self, engine: str = "auto", edit: Edit = NO_EDIT) -> None:
        self.engine = engine
        self.document = Document(edit)
        self.loader = Loader(self.document, engine)
        self.browser = Browser(self.document, self.loader)
        self.playback = Playback(self.document)
        self.speaker = Speaker(self.document, self.playback)
        self.camera = Camera(self.document, self.browser, engine)
        self.shoot = Shoot(self.document, self.browser)
        self.versions = VersionKeeper(self.document, self.browser, self.shoot)
        self.culling = Culling(
            self.document, self.browser, self.shoot, self.playback, self.versions
        )
        self.poller = Poller(self.document.tasks)
        self.exporter = Exporter(self.document, self.browser, engine)
        self.references = References(self.document, self.exporter, self.playback, engine)
        self.objects = ObjectKeeper(self.document, engine)

    def close(self) -> None:
        self.poller.close()
        self.speaker.close()
        self.camera.close()
        self.exporter.cancel()
        self.document.close()
