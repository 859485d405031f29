"""What every decoder owes its caller, whatever happens to the bytes."""

import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.firmware_bridge.samples import FORMATS, PACKETS, assert_same, count, cut, decode, records, stream

pytestmark = [pytest.mark.parametrize("name", FORMATS), pytest.mark.filterwarnings("error")]
_MIDDLE = slice(10, 20)  # the records that get damaged


def _channels(groups):
    return {csi.tobytes() for packets in groups.values() for csi in packets.csi}


def _places(data):
    return st.lists(st.integers(0, len(data)), max_size=6)


def test_a_clean_stream_loses_nothing(name):
    decoder = FORMATS[name].decoder()
    assert count(decode(decoder, stream(name))) == decoder.records == PACKETS
    assert not decoder.skipped


@pytest.mark.slow
@given(data=st.data())
def test_where_the_stream_is_cut_makes_no_difference(name, data):
    pieces = cut(stream(name), data.draw(_places(stream(name))))
    assert_same(decode(FORMATS[name].decoder(), *pieces), decode(FORMATS[name].decoder(), stream(name)))


@pytest.mark.slow
def test_one_byte_at_a_time(name):
    data = FORMATS[name].header + b"".join(records(name)[1:3])
    pieces = cut(data, range(len(data)))
    assert_same(decode(FORMATS[name].decoder(), *pieces), decode(FORMATS[name].decoder(), data))


def test_a_torn_last_record_is_counted(name):
    decoder = FORMATS[name].decoder()
    assert count(decode(decoder, stream(name)[:-50])) == PACKETS - 1
    assert decoder.skipped == {"torn line" if name == "esp32" else "cut off at the end": 1}


def test_a_record_that_lost_bytes_is_dropped_and_the_next_one_kept(name):
    torn = list(records(name))
    torn[10] = torn[10][:-130] + torn[10][-70:]
    decoder = FORMATS[name].decoder()
    survivors = decode(decoder, FORMATS[name].header + b"".join(torn))
    del torn[10]
    assert _channels(survivors) == _channels(
        decode(FORMATS[name].decoder(), FORMATS[name].header + b"".join(torn))
    )
    assert decoder.skipped.total() == 1


@pytest.mark.slow
@given(data=st.data())
def test_decoding_resumes_after_cuts_flips_and_splices(name, data):
    before = FORMATS[name].header + b"".join(records(name)[: _MIDDLE.start])
    middle, after = bytearray(b"".join(records(name)[_MIDDLE])), b"".join(records(name)[_MIDDLE.stop :])
    record_bytes = len(records(name)[_MIDDLE.start])
    for _ in range(data.draw(st.integers(1, 4))):
        # Half the damage goes to the first record, where small numbers are likely to hit its header.
        at = data.draw(st.integers(0, record_bytes) | st.integers(0, len(middle) - 1)) % len(middle)
        size, kind = (
            data.draw(st.integers(1, 500)),
            data.draw(st.sampled_from(["cut", "flip", "splice", "noise"])),
        )
        if kind == "cut":
            del middle[at : at + size]
        elif kind == "flip":
            middle[at] ^= 1 << size % 8
        elif kind == "splice":
            other = stream(data.draw(st.sampled_from(list(FORMATS))))
            middle[at:at] = other[data.draw(st.integers(0, len(other))) :][:size]
        else:
            middle[at:at] = np.random.default_rng(size).bytes(size)
    damaged = before + middle + after
    survivors = decode(FORMATS[name].decoder(), *cut(damaged, data.draw(_places(damaged))))
    # Bytes lost from the start of a record look like bytes lost from the end of the one before it.
    untouched = before.removesuffix(records(name)[_MIDDLE.start - 1]) + after
    assert _channels(survivors) >= _channels(decode(FORMATS[name].decoder(), untouched))


@pytest.mark.slow
@pytest.mark.parametrize("filler", [b"\0", b"\xff", b"7"])
def test_huge_lengths_and_endless_junk_take_little_memory(name, filler):
    lying = bytearray(records(name)[5])
    for offset in (0, 4, 8):  # wherever a format keeps a length
        struct.pack_into("<I", lying, offset, 0x7FFFFFF0)
    decoder, junk = FORMATS[name].decoder(), filler * 2**16
    decoder.feed(FORMATS[name].header + b"".join(records(name)[:5]) + lying)
    tracemalloc.start()
    try:
        for _ in range(32):
            decoder.feed(junk)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 2**20
    assert count(decode(decoder, b"".join(records(name)[20:]))) >= PACKETS - 20
