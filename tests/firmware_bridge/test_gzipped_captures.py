import gzip
import io

import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.generic import write_generic
from tests.firmware_bridge.samples import (
    FILE_FORMATS,
    FORMATS,
    PACKETS,
    assert_same,
    by_layout,
    count,
    decode,
    only,
    stream,
)


def content(name):
    if name != "npz":
        return stream(name)
    file = io.BytesIO()
    write_generic(file, only(decode(FORMATS["esp32"].decoder(), stream("esp32"))))
    return file.getvalue()


def saved(tmp_path, data, name="capture"):
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


@pytest.mark.parametrize("name", [*FILE_FORMATS, "npz"])
def test_a_gzipped_capture_reads_as_the_plain_one(tmp_path, name):
    plain = Capture(saved(tmp_path, content(name), "plain"))
    packed = Capture(saved(tmp_path, gzip.compress(content(name))))
    assert_same(by_layout(packed), by_layout(plain))
    assert (packed.format, packed.records, packed.skipped) == (plain.format, PACKETS, {})


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_a_cut_gzip_gives_the_records_before_the_cut(tmp_path, name):
    packed = gzip.compress(stream(name))
    capture = Capture(saved(tmp_path, packed[: len(packed) // 2]))
    assert PACKETS // 3 < count(by_layout(capture)) < PACKETS
    assert capture.skipped["gzip file cut short"] == 1


@pytest.mark.parametrize(("name", "kept_bytes"), [("npz", 2000), ("esp32", 12)])
def test_a_cut_gzip_with_nothing_usable_says_so(tmp_path, name, kept_bytes):
    with pytest.raises(WavefixError, match="the gzip file is cut short"):
        list(Capture(saved(tmp_path, gzip.compress(content(name))[:kept_bytes])))


def test_a_changed_value_is_refused_before_any_packet_is_given(tmp_path):
    packed = bytearray(gzip.compress(stream("feitcsi") * 50, compresslevel=0))
    packed[400] ^= 1
    with pytest.raises(WavefixError, match="the gzip file is damaged"):
        next(iter(Capture(saved(tmp_path, packed))))


@pytest.mark.parametrize("name", ["nexmon", "npz"])
def test_a_bomb_is_refused(tmp_path, name):
    bomb = gzip.compress(content(name)) + gzip.compress(bytes(2**22)) * 64
    with pytest.raises(WavefixError, match="over 200 times its size"):
        Capture(saved(tmp_path, bomb))
