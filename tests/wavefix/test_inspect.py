import json
from functools import partial

import numpy as np
import pytest
from matplotlib.image import imread

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import (
    FILE_FORMATS,
    PACKETS,
    assert_same,
    by_layout,
    esp32_line,
    nexmon_datagram,
    stream,
)
from tests.in_process import in_process
from wavefix import capture_summary, terminal
from wavefix.commands import inspect as command

run = partial(in_process, command.inspect)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "capture"


def save_generic(path, senders, tones=3):
    with path.open("wb") as file:
        csi = np.ones((len(senders), 1, 1, tones))
        np.savez(file, csi=csi, subcarriers=np.arange(tones), time_s=np.arange(len(senders)), sender=senders)


def test_json_gives_senders_rates_levels_and_reasons(path):
    lines = [esp32_line(n) for n in (0, 1, 2, 10)] + [
        esp32_line(11)[:99],
        esp32_line(12, sender=write.OTHER_SENDER),
    ]
    path.write_bytes(b"".join(lines))
    described = json.loads(run(path, "--json"))
    assert (described["format"], described["records"], described["duration_s"]) == ("esp32", 5, 0.12)
    assert described["skipped"] == {"torn line": 1}
    assert list(described["senders"]) == [write.SENDER, write.OTHER_SENDER]
    assert described["senders"][write.SENDER] == {
        "packets": 4,
        "rate_hz": 30,
        "longest_gap_s": 0.08,
        "rssi_dbm": {"mean": -55, "min": -55, "max": -55},
        "shapes": 1,
    }
    assert described["senders"][write.OTHER_SENDER]["rate_hz"] is None
    assert [(shape["packets"], shape["subcarriers"]) for shape in described["shapes"]] == [(5, 52)]


def nexmon_capture(rssi):
    return write.pcap_header() + write.pcap_record(write.ip_packet(nexmon_datagram(0, rssi=rssi)))


def test_a_missing_level_is_explained(path):
    path.write_bytes(nexmon_capture(rssi=None))
    (note,) = json.loads(run(path, "--json"))["notes"]
    assert "old header" in note
    assert "seemoo-lab/nexmon_csi" in run(path)
    path.write_bytes(nexmon_capture(rssi=0))
    (note,) = json.loads(run(path, "--json"))["notes"]
    assert "does not record one" in note
    path.write_bytes(nexmon_capture(rssi=-50))
    assert json.loads(run(path, "--json"))["notes"] == []


def test_the_tables_say_the_same(path):
    path.write_bytes(stream("intel5300")[:-5])
    text = run(path)
    for fact in ["intel5300, 39 records", write.SENDER, "100.0", "2 rx x 2 tx x 30", "cut off at the end"]:
        assert fact in text


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_export_holds_every_packet_of_the_most_common_shape(name, path, tmp_path):
    path.write_bytes(stream(name))
    assert json.loads(run(path, "--json", "--export", tmp_path / "out.npz"))["records"] == PACKETS
    exported, original = by_layout(Capture(tmp_path / "out.npz")), by_layout(Capture(path))
    (layout,) = exported
    assert len(exported[layout]) == max(map(len, original.values()))
    assert_same(exported, {layout: original[layout]})


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("content", ["feitcsi", "one value"])
def test_the_plot_is_a_picture(content, path, tmp_path):
    if content == "one value":
        save_generic(path, ["a"], tones=1)
    else:
        path.write_bytes(stream(content))
    run(path, "--plot", tmp_path / "out.png")
    colours = imread(tmp_path / "out.png")[..., :3]
    assert (np.ptp(colours, axis=-1) > 0.1).mean() > 0.05


@pytest.mark.slow
def test_names_from_the_file_stay_text(path, tmp_path):
    save_generic(path, ["[/bold]x", "\x1b[2Jy", r"$\nocommand$", ":smile:"])
    text = run(path, "--plot", tmp_path / "out.png")
    assert "\x1b" not in text
    for shown in ["[/bold]x", r"\x1b[2Jy", r"$\nocommand$", ":smile:"]:
        assert shown in text


@pytest.mark.slow
def test_the_table_of_senders_is_bounded(path):
    save_generic(path, [f"s{number}" for number in range(capture_summary.MAX_SENDERS + 10)])
    described = json.loads(run(path, "--json"))
    assert (len(described["senders"]), described["packets"]) == (4096, 4106)
    assert "and 4,076 more" in run(path)


def test_a_capture_without_csi_fails_and_writes_nothing(path, tmp_path):
    path.write_bytes(write.pcap_header() + write.pcap_record(bytes(60)))
    with pytest.raises(WavefixError, match="holds no usable CSI"):
        run(path, "--export", tmp_path / "out.npz")
    assert list(tmp_path.iterdir()) == [path]


def test_the_capture_is_never_overwritten(path):
    path.write_bytes(stream("esp32"))
    with pytest.raises(WavefixError, match="one of the inputs"):
        run(path, "--export", path)
    assert path.read_bytes() == stream("esp32")


def test_a_plot_without_matplotlib_names_the_extra(path, tmp_path, monkeypatch):
    monkeypatch.setattr(terminal, "find_spec", lambda _: None)
    with pytest.raises(WavefixError, match="`plot` extra"):
        run(path, "--plot", tmp_path / "out.png")
