"""tev's packets, and the pictures that they make."""

import random
import struct

import numpy as np
import pytest
from tevclient import packet as client

from culens.files.packets import HEADER, parse, parse_header
from culens.files.received import Received
from culens.model.errors import FileError

VALUES = np.random.default_rng(0).random((3, 4, 3), np.float32)
PLANAR, PLACE = VALUES.transpose(2, 0, 1).tobytes(), struct.pack("<4i", 1, 2, 4, 3)
THREE = b"\0a\0" + struct.pack("<i", 3) + b"R\0G\0B\0" + PLACE


def framed(kind, payload):
    return HEADER.pack(len(payload) + HEADER.size, kind) + payload


CREATE = client.create_image("a", 6, 5, ["R", "G", "B"])
UPDATES = {
    "the client's": [client.update_image("a", VALUES, None, 1, 2)],
    "a channel at a time": [
        framed(3, b"\0a\0" + name + b"\0" + PLACE + VALUES[..., at].tobytes())
        for at, name in enumerate([b"R", b"G", b"B"])
    ],
    "planar": [framed(5, THREE + PLANAR)],
    "backwards": [
        framed(
            6, THREE + struct.pack("<6q", 35, 34, 33, -3, -3, -3) + VALUES.ravel()[::-1].tobytes()
        )
    ],
}


def fed(*packets, warn=pytest.fail):
    received = Received(2**20, warn)
    for packet in packets:
        kind, size = parse_header(bytes(packet[:5]).ljust(5), received.longest_packet)
        for layer in received.take(parse(kind, memoryview(packet)[5 : 5 + size])):
            layer.publish()
    return received.pictures


@pytest.mark.parametrize("kind", UPDATES)
def test_each_kind_of_update_fills_its_tile(kind):
    image = fed(CREATE, *UPDATES[kind])["a"][0].image
    assert image.linear
    assert np.array_equal(image.pixels, np.pad(VALUES, [(2, 0), (1, 1), (0, 0)]))


def test_alpha_is_premultiplied_and_opaque_until_it_is_sent():
    create = client.create_image("a", 1, 1)
    colour, whole = (client.update_image("a", np.full((1, 1, n), 0.25)) for n in (3, 4))
    assert fed(create, colour)["a"][0].image.pixels.tolist() == [[[0.25, 0.25, 0.25, 1]]]
    assert fed(create, whole)["a"][0].image.pixels.tolist() == [[[1, 1, 1, 0.25]]]


def test_a_later_tile_leaves_a_shown_image_as_it_is():
    (layer,) = fed(CREATE)["a"]
    shown = layer.image
    layer.write(parse(5, memoryview(THREE + PLANAR)))
    assert layer.pixels.any()
    assert not shown.pixels.any()


def test_a_picture_that_is_created_anew_keeps_its_last_frame_until_it_is_published():
    received = Received(2**20, pytest.fail)
    (old,) = received.take(create := parse(4, memoryview(CREATE)[5:]))
    old.publish()
    assert received.take(create)[0].image is old.image


def test_channels_make_layers():
    names = ["depth", "normal.X", "normal.Y", "normal.Z", "R", "G", "B"]
    layers = fed(client.create_image("a", 2, 2, names))["a"]
    assert [each.title for each in layers] == ["a: RGB", "a: depth", "a: normal"]


@pytest.mark.parametrize(
    ("text", "path", "layer"),
    [("a.exr:depth", "a.exr", "depth"), ("C:\\a.exr", "C:\\a.exr", ""), ("a.png", "a.png", "")],
)
def test_a_colon_in_an_old_open_packet_names_a_layer(text, path, layer):
    assert parse(0, memoryview(b"\1" + text.encode() + b"\0")) == (True, path, layer)


@pytest.mark.parametrize(
    ("packet", "warning"),
    [
        (client.update_image("a", VALUES, None, 3, 0), "outside"),
        (client.update_image("a", VALUES, None, 0, -1), "outside"),
        (client.update_image("a", VALUES[..., 0], ["Q"]), "no channel 'Q'"),
        (client.update_image("b", VALUES), "No picture is called 'b'"),
    ],
    ids=["right", "above", "channel", "name"],
)
def test_a_misplaced_tile_is_skipped(packet, warning):
    warnings = []
    assert not fed(CREATE, packet, warn=warnings.append)["a"][0].image.pixels.any()
    assert warning in warnings[0]


@pytest.mark.parametrize(
    ("packet", "reason"),
    [
        (HEADER.pack(2**32 - 1, 6), "claims 4,294,967,295 bytes"),
        (b"GET / HTTP/1.1", "no packet of type"),
        (client.create_image("b", 1000, 1000), "would take over 1 MB"),
        (client.create_image("b", 2**31 - 1, 2**31 - 1), "past the limit"),
        (framed(5, THREE + PLANAR[:-1]), "beyond its packet"),
        (framed(6, THREE + struct.pack("<6q", 0, 1, 2, 3, 3, 2**62) + PLANAR), "beyond its packet"),
    ],
    ids=["long", "http", "large", "vast", "short", "stride"],
)
def test_a_bad_packet_is_refused(packet, reason):
    with pytest.raises(FileError, match=reason):
        fed(CREATE, packet)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_damaged_packets_are_taken_or_refused():
    chance, refused = random.Random(1), 0
    samples = [
        CREATE,
        client.open_image("a.exr", "R"),
        client.close_image("a"),
        framed(0, b"\1a\0"),
    ]
    samples += [client.update_vector_graphics("a", []), *(own[0] for own in UPDATES.values())]
    extremes = [struct.pack("<i", each) for each in (0, 1, -1, 2**31 - 1, -(2**31), 2**16)]
    for _ in range(3000):
        packet = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(min(len(packet), 90))
            patch = chance.choice([*extremes, chance.randbytes(1), chance.randbytes(8)])
            packet[at : at + chance.choice([len(patch), len(patch), 999])] = patch
        try:
            fed(CREATE, packet, warn=lambda text: None)
        except FileError:
            refused += 1
    assert 500 < refused < 2900
