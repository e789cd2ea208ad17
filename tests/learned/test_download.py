"""`culens models`, against a server of the test's own."""

import hashlib
import json

import pytest

from culens.learned import models
from tests.support.models import WEIGHTS


def test_lists_without_asking_the_server(command, hub):
    status, output, _ = command("models")
    assert (status, hub.asked) == (0, [])
    assert "is missing; culens models --download" in output


def test_downloads_the_pinned_revision_once(command, hub):
    assert command("models", "--download")[0] == command("models", "--download")[0] == 0
    assert hub.asked == [
        f"/{models.SAM.repository}/resolve/{models.SAM.revision}/model.safetensors"
    ]
    (listed,) = json.loads(command("models", "--json")[1])
    assert (listed["state"], listed["sha256"]) == ("ready", hashlib.sha256(WEIGHTS).hexdigest())
    assert models.SAM.path.read_bytes() == WEIGHTS


def test_replaces_a_damaged_file(command, hub):
    models.SAM.path.parent.mkdir(parents=True)
    models.SAM.path.write_bytes(WEIGHTS[::-1])
    assert "is damaged" in command("models")[1]
    assert "is ready" in command("models", "--download")[1]
    assert models.SAM.path.read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, WEIGHTS[:1000], "cut off"),
        (200, WEIGHTS[::-1], "wrong checksum"),
        (200, WEIGHTS * 2, "wrong checksum"),
        (404, b"", "Not Found"),
        (None, b"", "connection"),
    ],
    ids=["cut", "wrong", "long", "absent", "dropped"],
)
def test_a_failure_names_its_cause_and_leaves_nothing(command, hub, status, body, cause):
    hub.status, hub.body = status, body
    status, _, message = command("models", "--download")
    assert (status, message.count("\n")) == (1, 1)
    assert cause in message
    assert not [*models.models_folder().iterdir()]
