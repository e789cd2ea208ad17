"""Programs send pictures to the window, each time on a free port that it opened."""

import socket

import numpy as np
import pytest
import tevclient

from culens.edit.edit import as_edit
from culens.model.colour import SRGB
from culens.model.errors import CulensError
from culens.session.listener import Listener
from culens.ui.listener_bar import ListenerBar
from tests.support.window import wait

RGB = ["R", "G", "B"]
FIRST, SECOND = np.random.default_rng(0).random((2, 150, 200, 3), np.float32)


@pytest.fixture
def user(start):
    user = start()
    user.listener = Listener(user.session, 0)
    user.bar = ListenerBar(user.window, user.listener)
    return user


@pytest.fixture
def tev(user):
    with tevclient.Ipc("127.0.0.1", user.listener.port) as client:
        yield client


def send(tev, name, pixels, focus=True):
    tev.create_image(name, *pixels.shape[1::-1], RGB, focus)
    tev.update_image(name, pixels)


def wait_for(user, pixels):
    wait(lambda: user.document.image and np.array_equal(user.document.image.pixels, pixels))


def sees_inverted(user, light):
    return np.abs(user.pixels()[..., :3] - 255 * (1 - SRGB.encode(light))).max() < 1


def test_pictures_go_through_one_stack_and_can_be_references(user, tev):
    send(tev, "truth", FIRST)
    wait_for(user, FIRST)
    user.editor.set_edit(as_edit(["invert"]), "Invert")
    user.click(user.bar.reference)
    send(tev, "guess", SECOND)
    wait_for(user, SECOND)
    assert user.window.windowTitle() == "guess – culens"
    assert sees_inverted(user, SECOND)

    tev.update_image("truth", FIRST / 2)
    references = user.session.references
    wait(lambda: np.array_equal(references.current.source.frame(0).pixels, FIRST / 2))
    user.press("S", "W")
    user.screenshot("listening")
    user.press("Left")
    wait_for(user, FIRST / 2)
    tev.close_image("truth")
    wait_for(user, SECOND)
    assert [*user.listener.entries] == ["guess"]

    send(tev, "guess", FIRST[:40, :30], focus=False)
    wait(lambda: user.document.image.pixels.shape == (40, 30, 3))
    assert "truth is 200×150" in user.banner
    assert user.pixels().shape[:2] == (40, 30)


def test_a_file_opens_and_only_focus_turns_away_from_it(user, tev, photos):
    send(tev, "a", FIRST)
    wait_for(user, FIRST)
    user.editor.set_edit(as_edit(["invert"]), "Invert")
    tev.open_image(str(photos[0]))
    wait(lambda: user.document.path == photos[0])
    send(tev, "b", SECOND, focus=False)
    wait(lambda: "b" in user.listener.entries)
    assert (user.document.path, user.stack) == (photos[0], [])
    tev.update_image("b", SECOND, grab_focus=True)
    wait_for(user, SECOND)
    assert sees_inverted(user, SECOND)


def test_a_bad_packet_ends_only_its_own_connection(user, tev):
    with socket.create_connection(("127.0.0.1", user.listener.port), 60) as bad:
        bad.sendall(b"\xff\xff\xff\xff\x06")
        assert bad.recv(1) == b""
    wait(lambda: "A program was disconnected: a packet claims" in user.banner)
    send(tev, "a", FIRST)
    wait_for(user, FIRST)


def test_the_port_is_on_loopback_and_held_until_the_window_closes(user, tev):
    held = user.listener._server._socket
    assert held.getsockname() == ("127.0.0.1", user.listener.port)
    with pytest.raises(CulensError, match="cannot listen on port"):
        Listener(user.session, user.listener.port)
    user.leave()
    assert held.fileno() == -1
