import gzip
import random
import tracemalloc

import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import LEVEL_ONLY

CLEAN = "time_s,sender,rssi_dbm\n0.5,hall,-60\n0.5,küche,-71.5\n2.25,hall,-62\n"
READINGS = [(0.5, "hall", -60), (0.5, "küche", -71.5), (2.25, "hall", -62)]


@pytest.fixture
def log(tmp_path):
    def save(content):
        (tmp_path / "log").write_bytes(content.encode() if isinstance(content, str) else content)
        return Capture(tmp_path / "log")

    return save


def readings(capture):
    return [
        reading
        for (packets,) in capture
        for reading in zip(
            packets.time_s.tolist(), packets.sender.tolist(), packets.rssi_dbm.tolist(), strict=True
        )
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("sender", "receiver"),
        gzip.compress(CLEAN.encode()),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("-", "\N{MINUS SIGN}").replace(",", " , "),
        "Walk of 3 May,,\n\n" + CLEAN + ",,\n",
        "RSSI (dBm),note,Sender,Time [s]\n-62 dBm,,hall,2.25\n-71.5,door,küche,0.5\n-60,,hall,0.5",
        "time_s,sender,receiver,rssi_dbm\n0.5,tag,hall,-60\n0.5,tag,küche,-71.5\n2.25,tag,hall,-62\n",
        "time_s,sender,receiver,rssi_dbm\n0.5,hall,cart,-60\n0.5,küche,cart,-71.5\n2.25,hall,cart,-62\n",
    ],
)
def test_a_log_gives_the_same_readings_however_it_was_saved(log, content):
    capture = log(content)
    assert readings(capture) == readings(capture) == READINGS
    assert (capture.format, capture.records, capture.skipped) == ("level-log", 3, {})
    assert not capture.separate_scans
    assert next(iter(capture))[0].layout == LEVEL_ONLY


@pytest.mark.parametrize(
    "time",
    [
        "1700000000.5",
        "1700000000500",
        "1700000000500000000",
        "2023-11-14T22:13:20.5Z",
        "2023-11-14 22:13:20.500",
        "2023-11-14T23:13:20.5+01:00",
    ],
)
def test_dates_and_epoch_times_become_seconds_since_1970(log, time):
    ((time_s, _, _),) = readings(log(f"time_s,sender,rssi_dbm\n{time},hall,-60\n"))
    assert time_s == pytest.approx(1_700_000_000.5, abs=1e-6)


def test_every_spelling_of_an_address_is_one_sender(log):
    spellings = ["24:0A:C4:00:00:1F", "24-0a-c4-00-00-1f", "240ac400001f", "240a.c400.001f"]
    capture = log("time_s,sender,rssi_dbm\n" + "".join(f"1,{name},-60\n" for name in spellings))
    assert [name for _, name, _ in readings(capture)] == ["24:0a:c4:00:00:1f"] * 4


def test_bad_rows_are_counted_and_skipped(log):
    capture = log(CLEAN + "3,hall,0\n3,hall,127\n3,hall,-200\n3,hall,weak\nNaN,hall,-60\n3,,-60\n3,ha")
    for _ in range(2):
        assert readings(capture) == READINGS
        assert capture.skipped == {
            "impossible level": 3,
            "level that is not a number": 1,
            "row without a time, name or level": 3,
        }


def test_a_gzip_cut_short_gives_its_whole_rows(log):
    stored = gzip.compress((CLEAN + "3,hall,-75\n").encode(), compresslevel=0)
    capture = log(stored[: stored.index(b"-75") + 2])
    for _ in range(2):
        assert readings(capture) == READINGS
        assert capture.skipped == {"gzip file cut short": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time_ms,sender,rssi_dbm\n1,a,-60\n", "line 1: a level log needs the columns"),
        ("time_s,sender,rssi_dbm\n01/02/2024 10:00,a,-60\n", "line 2: time_s is .* not a time"),
        (CLEAN + "2023-11-14T22:13:20Z,hall,-60\n", "line 5: .* unlike the times above"),
        ('time_s,sender,rssi_dbm\n0.5,a,-60\n"1,250",a,-60\n', "line 3: .* could be 1.25 or 1250"),
        ("time_s,sender,receiver,rssi_dbm\n1,a,b,-60\n2,c,d,-60\n", "several senders and several receivers"),
        (CLEAN + '3,"hall,-60\n4,hall,-60\n', "line 5: .* never closed"),
        (CLEAN + "3,ha" + "\0" * 50, "line 5: .* zero bytes"),
        (CLEAN + f"3,{'a' * 200},-60\n", "line 5: a sender's name has over"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_line(log, content, message):
    with pytest.raises(WavefixError, match=message):
        readings(log(content))


def test_an_accent_far_into_a_windows_file_is_read(log):
    capture = log(
        ("time_s,sender,rssi_dbm,note\n" + f"1,a,-60,{'x' * 9000}\n" * 40 + "2,küche,-60\n").encode("cp1252")
    )
    assert readings(capture)[-1] == (2, "küche", -60)


@pytest.mark.slow
def test_large_scans_in_any_order_are_kept_whole_in_little_memory(log):
    rows = [f"{scan},ap{sender},-70\n" for scan in range(20) for sender in range(1500)]
    random.Random(0).shuffle(rows)
    capture = log("time_s,sender,rssi_dbm\n" + "".join(rows))
    tracemalloc.start()
    sizes = [len(packets) for (packets,) in capture]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(sizes) == len(rows)
    assert not any(size % 1500 for size in sizes)
    assert peak_bytes < 60 * len(rows)


def test_the_real_office_logs_have_two_impossible_levels(shared):
    captures = [Capture(path) for path in (shared / "sites/ble-office/walks").iterdir()]
    assert all(readings(capture) for capture in captures)
    assert sum(capture.skipped["impossible level"] for capture in captures) == 2
