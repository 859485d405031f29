import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.devices.esp32_lines import parse_values
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import (
    PACKETS,
    assert_holds,
    assert_same,
    cut_at_random,
    decode,
    esp32_line,
    only,
    stream,
)
from tests.firmware_bridge.writers import HT20, HT40, LEGACY, SENDER, VHT80, channel, esp32_field

NARROW, WIDE = channel(0, 1, 1, 52), channel(1, 1, 1, 114)


def legacy_field(ascending):
    return esp32_field(NARROW[0, 0], LEGACY, 64, ascending=ascending)


def wide_field(size, ascending=False):
    return esp32_field(write.rotated(WIDE, HT40, 40)[0, 0], HT40, size, ascending=ascending)


@pytest.mark.parametrize(
    "firmware", ["esp-csi", "c5", "radar", "radar-without-gains", "radar-base64", "tool"]
)
def test_every_firmware(firmware):
    line = write.esp32(legacy_field(True), -1, firmware=firmware, secondary=1)
    packets = only(decode(Esp32Decoder(), line))
    assert Esp32Decoder.recognises(line)
    assert_holds(packets, NARROW, LEGACY)
    assert (packets.time_s[0], packets.sender[0], packets.rssi_dbm[0]) == (4294.967295, SENDER, -55)
    assert packets.carrier_hz == 2437e6


@pytest.mark.parametrize("secondary", [0, 1, 2])
def test_legacy_ht_and_stbc_frames_at_20_mhz_share_a_layout(secondary):
    further_tones = [0, 64, {0: 128, 1: 124, 2: 126}[secondary]]
    lines = [
        write.esp32([*legacy_field(secondary > 0), *[9] * n], secondary=secondary) for n in further_tones
    ]
    np.testing.assert_array_equal(only(decode(Esp32Decoder(), b"".join(lines))).csi, [NARROW] * 3)


def test_a_wide_frames_legacy_field_joins_the_narrow_frames_in_order():
    options = {"firmware": "tool", "secondary": 1}
    narrow = write.esp32(legacy_field(True), **options)
    wide = write.esp32(-legacy_field(True), wide=1, length=384, **options)
    np.testing.assert_array_equal(
        only(decode(Esp32Decoder(), narrow + wide + narrow)).csi, [NARROW, -NARROW, NARROW]
    )


@pytest.mark.parametrize(
    "tones",
    [
        [*legacy_field(True), *wide_field(128)],
        [*legacy_field(True), *wide_field(121), *[9] * 121],
        wide_field(128),
    ],
    ids=["plain", "stbc", "without the legacy field"],
)
@pytest.mark.parametrize(("secondary", "carrier_hz"), [(1, 2447e6), (2, 2427e6)])
def test_40_mhz(tones, secondary, carrier_hz):
    packets = only(decode(Esp32Decoder(), write.esp32(tones, wide=1, secondary=secondary)))
    assert_holds(packets, WIDE, HT40)
    assert packets.carrier_hz == carrier_hz


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize(
    ("bins", "size", "repeats"),
    [
        (LEGACY, 53, 1),
        (HT20, 57, 1),
        (HT20, 57, 2),
        (HT20, 64, 1),
        (HT20, 64, 2),
        (LEGACY, 64, 2),
        (HT40, 117, 1),
        (HT40, 117, 2),
        (HT40, 128, 1),
        (HT40, 128, 2),
        (VHT80, 245, 1),
        (VHT80, 256, 1),
    ],
)
def test_c5_and_c6_in_either_order(bins, size, repeats, ascending):
    csi = channel(0, 1, 1, len(bins), limit=2047)
    field = esp32_field(
        write.rotated(csi, bins, 40 if bins is HT40 else 20)[0, 0], bins, size, ascending=ascending
    )
    packets = only(decode(Esp32Decoder(), write.esp32([*field] * repeats, firmware="c5")))
    assert_holds(packets, csi, bins, without=[-28, -27, 27, 28] if bins is HT20 else [])
    assert packets.layout.spacing_hz == (78_125 if bins is VHT80 else 312_500)


@pytest.mark.parametrize(
    ("tones", "options", "lost"),
    [
        (legacy_field(False), {"first_word": 1}, [1]),
        (legacy_field(False), {"firmware": "tool"}, [1]),
        (legacy_field(True), {"first_word": 1, "secondary": 2}, []),
        (NARROW[0, 0], {"firmware": "radar"}, []),
        (NARROW[0, 0], {"firmware": "radar", "first_word": 1}, [1]),
    ],
)
def test_an_invalid_first_word_costs_the_bin_that_it_lands_on(tones, options, lost):
    assert_holds(only(decode(Esp32Decoder(), write.esp32(tones, **options))), NARROW, LEGACY, without=lost)


EVEN_BINS = [k for k in LEGACY if k % 2 == 0]


def as_12_bit_bytes(csi, gain=1):
    """The 53 pairs of signed bytes that a C5 gives for 26 tones, as `write.esp32` takes them."""
    numbers = np.stack([csi.imag, csi.real], axis=-1).astype(int).ravel() % 4096
    printed = (np.append(numbers, 0).astype("<u2").view(np.int8) * float(gain)).astype(int)
    return printed[1::2] + 1j * printed[0::2]


@pytest.mark.parametrize("first_word", [0, 1])
@pytest.mark.parametrize("limit", [20, 400])
def test_the_12_bit_legacy_field_is_the_same_as_bytes_and_as_numbers(limit, first_word):
    sent = [write.smooth_channel(seed, 1, 1, EVEN_BINS, limit) for seed in range(50)]
    for printed in (as_12_bit_bytes, np.ravel):
        log = b"".join(write.esp32(printed(csi), firmware="c5", first_word=first_word) for csi in sent)
        packets = only(decode(Esp32Decoder(), log))
        assert packets.layout.subcarriers == tuple(EVEN_BINS[first_word:])
        np.testing.assert_array_equal(packets.csi, np.array(sent)[..., first_word:])


@pytest.mark.parametrize("ascending", [True, False])
def test_weak_8_bit_tones_are_not_taken_for_12_bit_numbers(ascending):
    csi = np.full((1, 1, 52), 9 - 4j)
    line = write.esp32(esp32_field(csi[0, 0], LEGACY, 53, ascending=ascending), firmware="c5")
    assert_holds(only(decode(Esp32Decoder(), line)), csi, LEGACY)


@pytest.mark.parametrize("gain", [0.5, 1.7])
def test_12_bit_bytes_that_were_multiplied_by_a_gain_are_skipped(gain):
    decoder, csi = Esp32Decoder(), write.smooth_channel(0, 1, 1, EVEN_BINS, 300)
    assert not decode(decoder, write.esp32(as_12_bit_bytes(csi, gain), firmware="c5"))
    (reason,) = decoder.skipped
    assert "CSI_FORCE_LLTF" in reason


HEADER = (
    b"type,id,mac,rssi,rate,sig_mode,mcs,bandwidth,smoothing,not_sounding,aggregation,stbc,fec_coding,sgi,"
    b"noise_floor,ampdu_cnt,channel,secondary_channel,local_timestamp,ant,sig_len,rx_state,len,first_word,data\n"
)


def with_column(log, position, text):
    rows = [line.split(b",") for line in log.splitlines()]
    return b"".join(b",".join([*row[:position], text, *row[position:]]) + b"\n" for row in rows)


@pytest.mark.parametrize("brackets", [b"", b"[]"], ids=["with brackets", "without"])
@pytest.mark.parametrize("position", [3, 10, 17, 23, 24])
@pytest.mark.parametrize(("header", "label"), [(HEADER, b"3"), (HEADER, b"Still"), (b"", b"Room 2")])
def test_a_label_may_stand_among_the_columns(header, label, position, brackets):
    log = with_column(header, position, b"label") + with_column(stream("esp32"), position, label)
    decoder = Esp32Decoder()
    groups = decode(decoder, *cut_at_random(log.translate(None, brackets)))
    assert_same(groups, decode(Esp32Decoder(), stream("esp32")))
    assert (only(groups).carrier_hz, decoder.skipped) == (2437e6, {})


@pytest.mark.parametrize("brackets", [b"", b"[]"], ids=["with brackets", "without"])
@pytest.mark.parametrize("position", [3, 10, 17, 23, 24])
def test_an_added_number_without_a_header_is_refused_and_not_misread(position, brackets):
    decoder = Esp32Decoder()
    assert not decode(decoder, with_column(esp32_line(0), position, b"3").translate(None, brackets))
    (reason,) = decoder.skipped
    assert "added" in reason


@pytest.mark.parametrize("firmware", ["esp-csi", "c5", "radar", "radar-without-gains", "tool"])
def test_every_firmware_without_brackets(firmware):
    line = write.esp32(legacy_field(True), firmware=firmware, secondary=1).translate(None, b"[]")
    assert_holds(only(decode(Esp32Decoder(), line)), NARROW, LEGACY)


def test_the_header_counts_the_columns_after_an_array_without_brackets():
    log = HEADER.replace(b"\n", b",x\n") + esp32_line(0).replace(b"\n", b",4\n").translate(None, b"[]")
    assert_holds(only(decode(Esp32Decoder(), log)), write.smooth_channel(0, 1, 1, LEGACY), LEGACY)


def test_a_header_that_does_not_fit_the_lines_is_ignored():
    line = write.esp32(legacy_field(True), firmware="c5")
    assert_holds(only(decode(Esp32Decoder(), HEADER + line)), NARROW, LEGACY)


def _as_spreadsheet(log, **dialect):
    saved = io.StringIO()
    csv.writer(saved, **dialect).writerows(csv.reader(io.StringIO(log.decode())))
    return saved.getvalue().encode("utf-8-sig")


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda log: log.replace(b"\n", b"\r"), id="carriage returns"),
        pytest.param(lambda log: log.replace(b"\n", b"\r\n\r\n"), id="blank lines"),
        pytest.param(lambda log: log.replace(b"CSI_DATA", b"[10:00:01.5] \x1b[0mCSI_DATA"), id="terminal"),
        pytest.param(lambda log: log.replace(b"\n", b",1700000000.5\n"), id="appended column"),
        pytest.param(lambda log: log.replace(b",-55,11,", b",-55.0,11.0,"), id="pandas"),
        pytest.param(lambda log: log.replace(b"CSI_DATA", b"\x1b[31m\x1b[KCSI_DATA\x1b[m\x1b[K"), id="grep"),
        pytest.param(lambda log: log.decode().encode("utf-16"), id="PowerShell"),
        pytest.param(lambda log: b"\x80\xfe rst:0x1\ntype,len,CSI_DATA,timestamp\n" + log, id="boot text"),
        pytest.param(lambda log: _as_spreadsheet(log, delimiter=";"), id="semicolons"),
        pytest.param(
            lambda log: _as_spreadsheet(log, delimiter="\t", quoting=csv.QUOTE_ALL), id="quoted tabs"
        ),
    ],
)
def test_logs_as_people_save_them(save):
    decoder, saved = Esp32Decoder(), save(stream("esp32"))
    assert decoder.recognises(saved)
    assert_same(decode(decoder, saved), decode(Esp32Decoder(), stream("esp32")))
    assert (decoder.records, decoder.skipped) == (PACKETS, {})


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (esp32_line(0).replace(b"0,0,0,0,0,0,0,0,0,0,", b"0,", 1), "torn line"),
        (esp32_line(0).replace(b"[0,", b"[x,"), "torn line"),
        (esp32_line(0).replace(b":00:", b":", 1), "columns are missing, added or out of order"),
        (esp32_line(0).replace(b",-55,", b",(55),"), "a column is not a plain whole number"),
        (esp32_line(0)[:200], "torn line"),
        (write.esp32([1] * 70), "unknown number of values"),
    ],
    ids=["values lost", "letter", "address", "accounting", "no end", "unknown"],
)
def test_a_bad_line_is_counted_and_the_next_one_kept(damaged, reason):
    decoder = Esp32Decoder()
    assert_holds(
        only(decode(decoder, damaged + esp32_line(1))), write.smooth_channel(1, 1, 1, LEGACY), LEGACY
    )
    assert (decoder.records, decoder.skipped) == (1, {reason: 1})


@given(st.lists(st.text("0123456789-, x", max_size=14), min_size=1, max_size=5))
def test_values_are_read_as_python_reads_them(arrays):
    values, bounds, clean = parse_values([array.encode() for array in arrays])
    for row, array in enumerate(arrays):
        words = array.replace(",", " ").split()
        assert clean[row] == all(re.fullmatch(r"-?\d{1,5}", word) for word in words)
        if clean[row]:
            assert values[bounds[row] : bounds[row + 1]].tolist() == [int(word) for word in words]
