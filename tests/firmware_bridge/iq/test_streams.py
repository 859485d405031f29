import socket
import struct
import time
from collections import Counter
from contextlib import closing, suppress
from itertools import product

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.errors import WavefixError
from firmware_bridge.iq import urls
from firmware_bridge.iq.blocks import BlockShape, NewestBlock
from firmware_bridge.iq.samples import SampleType
from firmware_bridge.iq.tag_header import split_header
from firmware_bridge.live import device
from tests.commands import eventually
from tests.mosquitto import free_port

SHAPE, RATE_HZ = BlockShape(100, spare=10), 1000.0


def ramp(first, count):
    """Samples that hold their own number."""
    return (np.arange(first, first + count) * (1 + 1j)).astype("<c8").tobytes()


class Listener:
    def __init__(self, url):
        self.blocks = []
        self.source = urls.open_stream(
            url, SHAPE, RATE_HZ, lambda block: self.blocks.append(block) or [], Counter()
        )
        self.close, self.skipped = self.source.close, self.source.skipped

    def until(self, first_sample):
        """Read until the block that starts with this sample. No block on the way may hold a gap."""
        eventually(
            lambda: self.blocks and self.blocks[-1].samples[0].real == first_sample,
            step=lambda: self.source.read(0.01),
        )
        assert all(block.samples.tobytes() == ramp(block.samples[0].real, 110) for block in self.blocks)
        return self.blocks[-1]


@given(st.lists(st.integers(0, 2500), max_size=12))
def test_the_newest_block_is_kept_however_the_bytes_are_cut(sizes):
    blocks, data, place = NewestBlock(SHAPE, SampleType("cf32")), ramp(0, 4000), 0
    for size in sizes:
        blocks.add(data[place : (place := place + size)])
    whole = max(0, (place // 8 - 10) // 100)
    taken = blocks.take()
    assert (taken is None) == (whole == 0)
    if taken:
        first = 100 * (whole - 1)
        assert (taken[0], taken[1].tobytes(), taken[2]) == (first, ramp(first, 110), whole - 1)
    assert blocks.take() is None


def symbol(text):
    return b"\2" + struct.pack(">H", len(text)) + text


def tagged(first, data, values=()):
    tags = b"".join(struct.pack("<Q", first) + symbol(b"key") + value + b"\1" for value in values)
    return struct.pack("<HBQQ", 0x5FF0, 1, first, len(values)) + tags + data


TAG_VALUES = (
    b"\x0c" + struct.pack(">IBQBd", 2, 0x0B, 17, 0x04, 0.25),  # a time: a tuple of seconds and their fraction
    b"\x09\x07" + symbol(b"gain") + b"\3\0\0\0\x20\6",  # a dictionary
    b"\x0a\x0a" + struct.pack(">IB", 3, 1) + bytes(1 + 24),  # three complex floats
    b"\x08" + struct.pack(">I", 2) + b"\0\5" + bytes(16),  # a vector of true and a complex number
)


def test_tags_of_every_kind_are_stepped_over():
    first, data = split_header(tagged(12, b"samples!", TAG_VALUES))
    assert (first, bytes(data)) == (12, b"samples!")


def test_a_header_cut_anywhere_or_endless_is_refused():
    message = tagged(0, b"", TAG_VALUES)
    for damaged in (*(message[:size] for size in range(len(message))), tagged(0, b"", [b"\7" * 10**6])):
        with pytest.raises(ValueError, match="tags"):
            split_header(damaged)


def test_tags_with_any_byte_changed_are_read_or_refused():
    message, read = tagged(0, b"samples!", TAG_VALUES), 0
    for place, flip in product(range(len(message)), (1, 8, 255)):
        changed = bytearray(message)
        changed[place] ^= flip
        with suppress(ValueError):
            assert changed.endswith(split_header(bytes(changed))[1])
            read += 1
    assert 0 < read < 3 * len(message)


@pytest.fixture
def context():
    with zmq.Context() as opened:
        opened.setsockopt(zmq.LINGER, 0)
        yield opened


@pytest.fixture
def zeromq(context):
    """A sink, and a listener that has subscribed to it."""
    with context.socket(zmq.XPUB) as sink:
        port = sink.bind_to_random_port("tcp://127.0.0.1")
        with closing(Listener(f"iq+zmq://127.0.0.1:{port}")) as listener:
            assert sink.poll(5000)
            yield sink, listener


def test_under_overload_the_newest_block_is_used_and_the_rest_counted(zeromq):
    sink, listener = zeromq
    for first in range(0, 5070, 130):
        sink.send_multipart([b"key", ramp(first, 130)])
    time.sleep(0.1)
    listener.until(4900)
    assert len(listener.blocks) < 50
    assert len(listener.blocks) + listener.skipped["block not separated in time"] == 50


def test_a_jump_in_the_senders_count_breaks_the_block_and_passes_as_time(zeromq):
    sink, listener = zeromq
    sink.send(tagged(0, ramp(0, 150), TAG_VALUES))
    first = listener.until(0)
    sink.send(tagged(9000, ramp(9000, 150)))
    assert listener.until(9000).time_s - first.time_s == pytest.approx(9)
    sink.send(tagged(5, ramp(5, 150)))
    assert listener.until(5).time_s > 9
    assert listener.skipped == {"gap in the samples": 2}


def test_a_bad_message_is_counted_and_breaks_the_block(zeromq):
    sink, listener = zeromq
    for message in (ramp(0, 60), b"odd", ramp(500, 60), tagged(0, b"", [b"\x55"]), ramp(700, 110)):
        sink.send(message)
    listener.until(700)
    assert listener.skipped == {"not a whole number of samples": 1, "damaged tags": 1}


def test_a_pause_passes_as_time(zeromq):
    sink, listener = zeromq
    sink.send(ramp(0, 110))
    listener.until(0)
    time.sleep(0.6)
    sink.send(ramp(110, 100))
    assert listener.until(100).time_s > 0.3


def test_a_sink_that_restarts_is_found_again(zeromq, context, caplog, monkeypatch):
    monkeypatch.setattr(device, "RETRY_S", 0.02)
    sink, listener = zeromq
    address = sink.getsockopt_string(zmq.LAST_ENDPOINT)
    sink.send(ramp(0, 150))
    listener.until(0)
    sink.close()
    eventually(lambda: "connection ended" in caplog.text, step=lambda: listener.source.read(0.01))
    with context.socket(zmq.XPUB) as again:
        again.bind(address)
        eventually(lambda: again.poll(0), step=lambda: listener.source.read(0.01))
        again.send(ramp(3000, 110))
        listener.until(3000)


@pytest.fixture
def udp():
    """Opens a listener with these options, and gives a function that sends to it."""
    address = ("127.0.0.1", free_port(socket.SOCK_DGRAM))
    listeners = []
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sink:

        def start(options=""):
            listeners.append(Listener(f"iq+udp://127.0.0.1:{address[1]}{options}"))
            return lambda datagram: sink.sendto(datagram, address), listeners[-1]

        yield start
    listeners[0].close()


def test_samples_straddle_datagrams_and_an_empty_one_ends_the_stream(udp):
    send, listener = udp()
    for stream in (ramp(0, 150)[:-3], ramp(400, 110)):
        for place in range(0, len(stream), 100):
            send(stream[place : place + 100])
        send(b"")
    listener.until(400)


@pytest.mark.parametrize(("header", "padding"), [("seq", 0), ("seq-size", 8)])
def test_joining_late_and_losing_a_datagram_keep_the_samples_whole(udp, header, padding):
    send, listener = udp(f"?header={header}")
    data = ramp(0, 400)
    for number in (*range(2, 12), *range(13, 23)):
        send(struct.pack("<Q", number) + bytes(padding) + data[(number - 1) * 100 : number * 100])
        listener.source.read(0)
    listener.until(150)
    assert [block.samples[0].real for block in listener.blocks] == [13, 150]
    assert listener.skipped == {"gap in the samples": 1}


def test_no_block_spans_what_the_kernel_dropped(udp):
    send, listener = udp()
    for first in range(0, 73 * 12_000, 73):
        send(ramp(first, 73))
    for first in range(10**6, 10**6 + 73 * 40, 73):
        listener.source.read(0.001)
        send(ramp(first, 73))
    eventually(lambda: listener.blocks[-1].samples[0].real > 10**6, step=lambda: listener.source.read(0.01))
    listener.until(listener.blocks[-1].samples[0].real)
    assert listener.skipped["socket overflowed"] > 0


def test_integer_samples(udp):
    send, listener = udp("?format=ci16")
    send(np.array([16384, 0] * 110, "<i2").tobytes())
    eventually(lambda: listener.blocks, step=lambda: listener.source.read(0.01))
    assert listener.blocks[0].samples.tolist() == [0.5] * 110


@pytest.mark.parametrize(
    ("url", "named"),
    [
        ("iq+tcp://127.0.0.1:1", "unknown kind"),
        ("iq+zmq://127.0.0.1:port", "For example"),
        ("iq+zmq://127.0.0.1:1?header=seq", "unknown option"),
        ("iq+udp://127.0.0.1:1?format=f32", "format must be"),
        ("iq+udp://127.0.0.1:1?header=long", "header must be"),
    ],
)
def test_a_malformed_url_is_refused(url, named):
    with pytest.raises(WavefixError, match=named):
        Listener(url)


def test_without_pyzmq_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(urls, "find_spec", lambda name: None)
    with pytest.raises(WavefixError, match="`iq` extra"):
        Listener("iq+zmq://127.0.0.1:1")
