import os
from contextlib import closing

import pytest

from firmware_bridge.live import atheros_node
from firmware_bridge.sources import open_source
from tests.commands import eventually
from tests.firmware_bridge.live.reading import (
    WITHOUT_TIME,
    from_file,
    receive,
    stays_silent,
    warnings,
)
from tests.firmware_bridge.samples import assert_same, cut_at_random, records, stream


@pytest.fixture
def path(tmp_path):
    return tmp_path / "CSI_dev"


def test_the_node_gives_what_the_file_does_and_survives_a_driver_reload(path, caplog):
    with closing(open_source(f"atheros://{path}")) as source:
        for faults, columns in [(1, (*WITHOUT_TIME, "time_s")), (2, WITHOUT_TIME)]:
            eventually(lambda faults=faults: stays_silent(source) and len(warnings(caplog)) == faults)
            os.mkfifo(path)
            assert stays_silent(source)  # reads of no bytes, as when the driver times out
            with path.open("wb", buffering=0) as node:
                live = receive(source, node.write, cut_at_random(stream("atheros-node")))
            assert_same(live, from_file("atheros"), columns)
            path.unlink()
        assert not source.skipped


def test_silence_reopens_the_node_since_that_restarts_the_recording(path, monkeypatch):
    opened, real_open = [], os.open
    os.mkfifo(path)
    monkeypatch.setattr(atheros_node, "REARM_AFTER_S", 0.01)
    monkeypatch.setattr(os, "open", lambda name, *flags: opened.append(name) or real_open(name, *flags))
    with closing(open_source(f"atheros://{path}")):
        eventually(lambda: opened.count(str(path)) >= 2)


def test_a_reader_that_falls_behind_loses_records_and_is_told(path, monkeypatch):
    os.mkfifo(path)
    monkeypatch.setattr(atheros_node, "MAX_WAITING_READS", 1)
    with closing(open_source(f"atheros://{path}")) as source, path.open("wb", buffering=0) as node:
        node.write(stream("atheros-node") * 10)  # more than the pipe holds, so it has been read meanwhile
        assert 0 < sum(map(len, source.read(1))) < 10 * len(records("atheros-node"))
        assert source.skipped["not read in time"] > 0


def test_a_plain_file_is_not_played_over_and_over(path, caplog):
    path.write_bytes(stream("atheros-node"))
    with closing(open_source(f"atheros://{path}")) as source:
        assert stays_silent(source)
    assert "This is a file" in warnings(caplog)[0]
