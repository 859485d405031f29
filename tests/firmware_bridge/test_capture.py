import os

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from tests.firmware_bridge.samples import (
    FILE_FORMATS,
    FORMATS,
    PACKETS,
    assert_same,
    by_layout,
    decode,
    stream,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "misleading.txt"


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_the_format_is_known_by_content_and_a_long_file_comes_in_batches(name, path):
    count = PACKETS * (1 + 2**18 // len(stream(name)))
    path.write_bytes(FORMATS[name].header + b"".join(map(FORMATS[name].record, range(count))))
    capture = Capture(path)
    assert capture.format == name.partition("-")[0]
    for _ in range(2):
        batches = list(capture)
        assert (capture.records, capture.skipped) == (count, {})
    assert len(batches) > 1
    assert_same(by_layout(batches), decode(FORMATS[name].decoder(), path.read_bytes()))


@pytest.mark.parametrize("name", ["intel5300", "atheros", "esp32", "feitcsi", "iax", "picoscenes"])
def test_a_file_may_start_with_junk_and_in_mid_record(name, path):
    path.write_bytes(np.random.default_rng(0).bytes(20_000) + stream(name)[100:])
    capture = Capture(path)
    by_layout(capture)
    assert (capture.format, capture.records) == (name, PACKETS - 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read: No such file"),
        (b"", "is empty"),
        (b"file,x,y\na.dat,1,2\n", "not a CSI capture"),
        (bytes(300_000), "not a CSI capture"),
        (np.random.default_rng(0).bytes(300_000), "not a CSI capture"),
    ],
    ids=["missing", "empty", "text", "zeros", "noise"],
)
def test_anything_else_is_refused_by_name(content, message, path):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(WavefixError, match=f"{path.name}: .*{message}"):
        Capture(path)


def test_a_file_that_vanishes_is_an_error_for_the_user(path):
    path.write_bytes(stream("esp32"))
    capture = Capture(path)
    path.unlink()
    with pytest.raises(WavefixError, match="cannot be read"):
        list(capture)


def test_a_pipe_is_refused_since_its_start_would_be_lost(path):
    os.mkfifo(path)
    with pytest.raises(WavefixError, match="a device or a pipe"):
        Capture(path)
