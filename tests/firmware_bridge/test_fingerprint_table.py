import gzip

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.fingerprint_table import is_fingerprint_table, read_fingerprint_table
from firmware_bridge.packets import join_batches

CLEAN = "x,y,floor,split,A,B,C\n1.5,2,0,train,-60,,-80.5\n3,4,1,test,,,\n5,6,-1,train,,-70,-81\n"
LEVELS = [[-60, np.nan, -80.5], [np.nan] * 3, [np.nan, -70, -81]]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return save


def with_column(name, *cells):
    return "".join(f"{cell},{row}\n" for cell, row in zip([name, *cells], CLEAN.splitlines(), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode("utf-16")),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",,,", ",100,NaN,100.0"),
        CLEAN.replace(",,,", ""),
        "Scans,3 May\n\n" + CLEAN,
        with_column("", 0, 1, 2),
        with_column("z", -12, -12, -15),
        with_column("Timestamp", 1700000000, 1700000001, 1700000002),
        with_column("run", 1, 1, 2),
        with_column("wing", 0, 0, 0),
        with_column("tilt", -3.5, -2, -4),
        with_column("remark", "", "door open", ""),
    ],
)
def test_a_table_gives_the_same_arrays_however_it_was_saved(saved, content):
    table = read_fingerprint_table(saved(content))
    assert table.senders == ["A", "B", "C"]
    np.testing.assert_array_equal(table.rssi_dbm, LEVELS)
    assert table.xy.tolist() == [[1.5, 2], [3, 4], [5, 6]]
    assert (table.floor.tolist(), table.is_test.tolist()) == ([0, 1, -1], [False, True, False])
    assert (table.session, table.zone, table.skipped) == (None, None, {})


def test_a_column_left_out_for_its_values_is_named(saved):
    (note,) = read_fingerprint_table(saved(with_column("run", 1, 1, 2))).notes
    assert "'run'" in note


def test_ujiindoorloc_is_read_with_its_own_columns(saved):
    table = read_fingerprint_table(
        saved(
            "WAP001,WAP002,LONGITUDE,LATITUDE,FLOOR,BUILDINGID,SPACEID,RELATIVEPOSITION,USERID,PHONEID,TIMESTAMP\n"
            "100,-97,-7541.2643,4864920.7782,2,1,106,2,2,23,1371713733\n"
            "-53,100,-7536.6212,4864934.2252,0,0,0,0,0,0,1371713691\n"
        )
    )
    assert (table.senders, table.notes) == (["WAP001", "WAP002"], [])
    np.testing.assert_array_equal(table.rssi_dbm, [[np.nan, -97], [-53, np.nan]])
    assert table.xy.tolist() == [[-7541.2643, 4864920.7782], [-7536.6212, 4864934.2252]]
    assert table.floor.tolist() == [2, 0]


def test_impossible_levels_are_counted_and_their_senders_kept(saved):
    table = read_fingerprint_table(saved("a,b,c\n-60,0,\n-61,0,5\n-999,-70,\n-62,-71,\n?,0,\n"))
    assert table.senders == ["a", "b", "c"]
    assert table.skipped == {"impossible level": 5, "level that is not a number": 1}
    assert np.isfinite(table.rssi_dbm).sum(axis=0).tolist() == [3, 2, 0]


def test_a_recording_has_no_positions_and_its_lines_are_the_files(saved):
    table = read_fingerprint_table(saved("Recorded,3 May\nzone,24-0A-C4-00-00-1F,b\n\nLab,-60,\nHall,,-70\n"))
    assert (table.senders, table.xy, table.zone) == (["24:0a:c4:00:00:1f", "b"], None, ["Lab", "Hall"])
    assert table.line.tolist() == [4, 5]


def test_as_a_capture_each_scan_has_its_number_as_its_time(saved):
    capture, some = Capture(saved(CLEAN)), read_fingerprint_table(saved(CLEAN)).capture([2, 1])
    (packets,), (last,) = join_batches(*capture), join_batches(*some)
    assert (capture.format, capture.records) == ("fingerprint-table", 3)
    assert capture.separate_scans
    assert some.separate_scans
    assert (packets.time_s.tolist(), packets.sender.tolist()) == ([0, 0, 2, 2], ["A", "C", "B", "C"])
    assert (last.time_s.tolist(), last.rssi_dbm.tolist()) == ([2, 2], [-70, -81])


def test_no_scan_of_a_thousand_senders_is_screened_out(saved):
    rows = [[f"ap{sender}" for sender in range(1100)]] + [["-70"] * 1100] * 40
    capture = Capture(saved("\n".join(map(",".join, rows))))
    assert sum(len(packets) for (packets,) in capture) == 44_000
    assert not capture.skipped


@pytest.mark.parametrize(
    "content",
    [
        "file,x,y,gain\na.dat,-20,-30,-40\n",
        "filename,x,y\na.dat,-20,-30\n",
        "time_s,x,y\n0,-20,-30\n",
        "time_s,sender,rssi_dbm\n0,a,-60\n",
        "mac,rssi,sc0,sc1\nab,-60,-12.5,-13\n",
        "-60,-70\n-61,-71\n",
        b"\0\1\2\xff" * 100,
        "",
    ],
)
def test_other_files_are_not_taken_for_one(saved, content):
    assert not is_fingerprint_table(saved(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y,240ac400001f,24:0a:c4:00:00:1f\n1,2,-60,-61\n", "line 1: two columns are named"),
        (CLEAN + ",,0,train,-60,,\n", "line 5: x is empty"),
        ("longitude,latitude,a\n-0.0681,39.9931,-60\n-0.0683,39.9932,-70\n", "in degrees"),
    ],
)
def test_what_cannot_be_surveyed_is_refused(saved, content, message):
    with pytest.raises(WavefixError, match=message):
        read_fingerprint_table(saved(content))


def test_a_published_table_has_its_published_size(shared):
    table = read_fingerprint_table(shared / "sites/fingerprints/tut5.csv.gz")
    assert (len(table.senders), (~table.is_test).sum(), table.is_test.sum()) == (489, 446, 982)
