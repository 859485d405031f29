import os
import tty
from contextlib import closing, contextmanager
from functools import partial

import pytest

from firmware_bridge import clock
from firmware_bridge.sources import open_source
from tests.firmware_bridge.live.reading import WITHOUT_TIME, from_file, receive, stays_silent, warnings
from tests.firmware_bridge.samples import assert_same, cut_at_random, esp32_line, only, stream

BOOT_TEXT = (
    b"\x80\x00\xfe\xffets Jun  8 2016\r\nrst:0x1 (POWERON_RESET)\r\n\x1b[0;32mI (312) wifi: on\x1b[0m\r\n"
)


@contextmanager
def plugged_in(path):
    """A pseudo-terminal behind a link, as udev makes them. Gives the function that prints on it."""
    board, port = os.openpty()
    tty.setraw(port)
    path.symlink_to(os.ttyname(port))
    try:
        yield partial(os.write, board)
    finally:
        path.unlink()
        os.close(board)
        os.close(port)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ttyUSB0"


def test_the_port_gives_what_the_file_does_and_survives_unplugging(path, caplog):
    with closing(open_source(f"esp32://{path}?baud=921600")) as source:
        assert stays_silent(source)
        assert len(warnings(caplog)) == 1
        assert "No such file or directory. Check that the board is plugged in" in warnings(caplog)[0]
        with plugged_in(path) as send:
            assert stays_silent(source)
            before = receive(source, send, cut_at_random(BOOT_TEXT + stream("esp32") + esp32_line(0)[:90]))
            assert stays_silent(source)
        assert_same(before, from_file("esp32"))
        assert stays_silent(source)
        assert len(warnings(caplog)) == 2
        with plugged_in(path) as send:
            assert stays_silent(source)
            after = receive(source, send, cut_at_random(BOOT_TEXT + stream("esp32")))
        assert_same(after, before, WITHOUT_TIME)
        assert only(after).time_s[0] >= only(before).time_s[-1]
        assert source.skipped == {"torn line": 1}


def test_time_passes_while_the_board_reboots(path, monkeypatch):
    monkeypatch.setattr(clock, "_BUFFERING_S", 0.1)
    with plugged_in(path) as send, closing(open_source(f"esp32://{path}")) as source:
        before = only(receive(source, send, [esp32_line(500)], packets=1))
        assert stays_silent(source)
        after = only(receive(source, send, [BOOT_TEXT + esp32_line(0)], packets=1))
    assert after.time_s[0] - before.time_s[0] >= 0.149


def test_a_port_in_use_is_named_as_such(path, caplog):
    with plugged_in(path), closing(open_source(f"esp32://{path}")), closing(open_source(f"esp32://{path}")):
        assert "Close the other program" in warnings(caplog)[0]
