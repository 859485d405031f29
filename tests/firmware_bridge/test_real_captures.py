"""Other people's captures, against their recorded facts and against csiread."""

import json

import csiread
import numpy as np
import pytest

from firmware_bridge.capture import Capture
from tests.firmware_bridge.samples import by_layout, count
from tests.firmware_bridge.writers import HT20, rotated

FILES_BY_FORMAT = {"intel5300": 6, "atheros": 5, "nexmon": 7, "esp32": 8, "feitcsi": 6, "picoscenes": 5}


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "captures"


def as_stored(packets):
    """The CSI with the block rotation put back, and its bins."""
    layout, bins = packets.layout, np.array(packets.layout.subcarriers)
    if layout.spacing_hz != 312_500:
        return packets.csi, bins
    width_mhz = 20 * int(2 ** np.ceil(np.log2(np.ptp(bins) / 64)))
    return rotated(packets.csi, bins - (bins[0] + bins[-1]) // 2, width_mhz), bins


def in_order_of_arrival(groups):
    rows = [
        (time_s, packets, row) for packets in groups.values() for row, time_s in enumerate(packets.time_s)
    ]
    return [packets[row : row + 1] for _, packets, row in sorted(rows, key=lambda item: item[0])]


@pytest.mark.parametrize(
    ("device", "index"), [(d, i) for d, files in FILES_BY_FORMAT.items() for i in range(files)]
)
def test_the_recorded_facts(folder, device, index):
    listed = [
        item
        for item in json.loads((folder / "expected.json").read_text()).items()
        if item[1]["format"] == device
    ]
    assert len(listed) == FILES_BY_FORMAT[device]
    name, expected = listed[index]
    capture = Capture(folder / name)
    groups = by_layout(capture)
    assert (capture.format, capture.records) == (device, expected["records"])
    assert count(groups) == expected.get("frames", expected["records"])
    assert capture.skipped["no CSI in the record"] == expected.get("empty_records", 0)
    assert capture.skipped["damaged"] == 0
    commonest = max(groups.values(), key=len).layout
    assert (commonest.rx, commonest.tx) == (expected["rx"], expected["tx"])
    if "shapes" in expected:
        shapes = [(layout.rx, layout.tx, len(packets)) for layout, packets in groups.items()]
        assert sorted(shapes) == sorted(tuple(shape[1:]) for shape in expected["shapes"])
    csi, bins = as_stored(in_order_of_arrival(groups)[0])
    first = dict(zip(bins.tolist(), csi[0, 0, 0], strict=True))
    swapped = device == "feitcsi" or "ax200" in name  # the facts take the first number as the real part
    for k, real, imaginary in expected["first_raw"]:
        assert first[k] == pytest.approx(complex(imaginary, real) if swapped else complex(real, imaginary))


@pytest.mark.parametrize(
    ("name", "boundary"),
    [
        ("intel5300/ht40_mpdu.dat", 0),
        ("esp32/espcsi_ht40.csv", 0),
        ("esp32/espcsi_c5_ht40.csv", 0),
        ("feitcsi/ht40.dat", 0),
        ("feitcsi/vht80.dat", -64),
        ("feitcsi/vht160.dat", 0),
        ("feitcsi/vht160.dat", 64),
        ("feitcsi/he160.dat", 256),
        ("nexmon/bcm4358_80_2x2.pcap", -64),
        ("nexmon/bcm4358_80_2x2.pcap", 64),
    ],
)
def test_the_phase_runs_on_across_a_block_boundary(folder, name, boundary):
    packets = max(by_layout(Capture(folder / name)).values(), key=len)
    bins, csi = np.array(packets.layout.subcarriers), packets.csi.reshape(-1, len(packets.layout.subcarriers))
    above = np.searchsorted(bins, boundary)
    turns, spacing = csi[:, 1:] * csi[:, :-1].conj(), np.diff(bins)
    near = [i for i in range(above - 5, above + 4) if i != above - 1 and spacing[i] == spacing.min()]
    slope = np.angle(turns[:, near].sum(axis=1)) / spacing.min()
    step = (turns[:, above - 1] * np.exp(-1j * slope * spacing[above - 1])).sum()
    assert abs(np.angle(step, deg=True)) < 25


def assert_agree(path, reference, select):
    """`reference` gives (row, (rx, tx)) for every packet; `select(row, layout)` gives its CSI."""
    ours = {}
    for packets in by_layout(Capture(path)).values():
        ours[packets.layout] = iter(as_stored(packets)[0])
    for row, shape in reference:
        (layout,) = [layout for layout in ours if (layout.rx, layout.tx) == shape]
        np.testing.assert_array_equal(next(ours[layout]), select(row, layout))
    assert all(next(rest, None) is None for rest in ours.values())


def whole_records(data, endian):
    """csiread does not expect a torn record."""
    while (end := 2 + int.from_bytes(data[:2], endian)) <= len(data):
        yield data[:end]
        data = data[end:]


@pytest.mark.parametrize(
    "name", ["mixed_tx_1_2_3", "ap_3x2", "monitor_mpdu_3x1", "ht40_mpdu", "mixed_rx_2_3"]
)
def test_intel5300_agrees_with_csiread(folder, tmp_path, name):
    path = folder / f"intel5300/{name}.dat"
    (tmp_path / "whole").write_bytes(b"".join(whole_records(path.read_bytes(), "big")))
    theirs = csiread.Intel(str(tmp_path / "whole"), 3, 3, if_report=False)
    theirs.read()

    def select(row, layout):
        return theirs.csi[row][:, np.sort(theirs.perm[row, : layout.rx]), : layout.tx].transpose(1, 2, 0)

    assert_agree(path, enumerate(zip(theirs.Nrx, theirs.Ntx, strict=True)), select)


@pytest.mark.parametrize(
    ("name", "marker_bytes", "endian"),
    [
        ("le_3x2", 0, "little"),
        ("le_mixed_tx_torn_tail", 0, "little"),
        ("be_marker_3x2", 1, "big"),
        ("be_marker_1x2_phyerr", 1, "big"),
        ("be_2x2_empty_records", 0, "big"),
    ],
)
def test_atheros_agrees_with_csiread(folder, tmp_path, name, marker_bytes, endian):
    path = folder / f"atheros/{name}.dat"
    with_empty = whole_records(path.read_bytes()[marker_bytes:], endian)
    whole = [record for record in with_empty if any(record[10:12])]
    (tmp_path / "whole").write_bytes(b"".join(whole))
    theirs = csiread.Atheros(str(tmp_path / "whole"), 3, 3, if_report=False, bufsize=len(whole))
    theirs.read(endian)

    def select(row, layout):  # csiread takes the stored [tx, rx] for [rx, tx]
        return theirs.csi[row, :, : layout.rx, : layout.tx].reshape(len(HT20), layout.tx, layout.rx).T

    assert_agree(path, enumerate(zip(theirs.nr, theirs.nc, strict=True)), select)


@pytest.mark.parametrize(
    ("name", "chip", "width_mhz"),
    [
        ("bcm4339_80_3streams", "4339", 80),
        ("bcm43455_40", "43455c0", 40),
        ("bcm43455_80_rssi", "43455c0", 80),
        ("bcm4358_40", "4358", 40),
        ("bcm4358_80_2x2", "4358", 80),
        ("bcm4366_20_3cores", "4366c0", 20),
        ("bcm4366_80", "4366c0", 80),
    ],
)
def test_nexmon_agrees_with_csiread(folder, name, chip, width_mhz):
    path = folder / f"nexmon/{name}.pcap"
    theirs = csiread.Nexmon(str(path), chip, width_mhz, if_report=False)
    theirs.read()
    frames = map(as_stored, in_order_of_arrival(by_layout(Capture(path))))
    ours = [(chain, bins) for csi, bins in frames for chain in csi.reshape(-1, len(bins))]
    for (chain, bins), spectrum in zip(ours, theirs.csi, strict=True):
        if chip in ("4339", "43455c0"):
            np.testing.assert_array_equal(chain, spectrum[bins])
        else:  # csiread scales each datagram by a power of two, and rounds to whole numbers
            scale = 2 ** np.round(np.log2(np.abs(spectrum[bins]).sum() / np.abs(chain).sum()))
            np.testing.assert_allclose(chain * scale, spectrum[bins], atol=1.5)


@pytest.mark.parametrize(
    ("name", "values", "start", "shift"),  # where the field starts among the tones, and where bin 0 is in it
    [
        ("tool_lltf_no_header", 128, 0, 32),
        ("tool_stbc_lltf", 128, 0, 0),
        ("tool_torn_line", 128, 0, 0),
        ("tool_ht40_full", 384, 64, 0),
    ],
)
def test_esp32_agrees_with_csiread(folder, tmp_path, name, values, start, shift):
    path = folder / f"esp32/{name}.csv"
    lines = [line.partition("]")[0] for line in path.read_text().splitlines()]
    alike = [f"{line}]\n" for line in lines if len(line.partition("[")[2].split()) == values]
    (tmp_path / "bare").write_text("".join(alike))
    theirs = csiread.ESP32(str(tmp_path / "bare"), if_report=False, maxlen=values)
    theirs.read()
    packets = max(by_layout(Capture(path)).values(), key=len)
    csi, bins = as_stored(packets)
    np.testing.assert_array_equal(csi[:, 0, 0], theirs.csi[:, start:][:, bins + shift])
    np.testing.assert_array_equal(packets.rssi_dbm, theirs.rssi)


@pytest.mark.parametrize("name", ["iwl5300", "qca9300", "usrp_n210"])
def test_picoscenes_agrees_with_csiread(folder, name):
    path = folder / f"picoscenes/{name}.csi"
    theirs = csiread.Picoscenes(str(path), {"CSI": (56, 3, 3)}, if_report=False)
    theirs.read()
    for ours, segment in zip(in_order_of_arrival(by_layout(Capture(path))), theirs.raw["CSI"], strict=True):
        rx, tx, tones = ours.layout.shape
        assert ours.layout.subcarriers == tuple(segment["SubcarrierIndex"][:tones])
        # csiread leaves the 5300's antennas in their stored order.
        physical = np.argsort(segment["Info"]["ANTSEL"] >> 2 * np.arange(rx) & 3, kind="stable")
        theirs_csi = segment["CSI"][:tones, physical, :tx].transpose(1, 2, 0)
        np.testing.assert_allclose(ours.csi[0], theirs_csi, rtol=1e-6)


@pytest.mark.parametrize("pattern", ["csu-nexmon/ref/*.pcap", "esp32-grid/train/*.csv"])
def test_a_whole_survey_has_one_layout(shared, pattern):
    layouts = {layout for path in (shared / "surveys").glob(pattern) for layout in by_layout(Capture(path))}
    assert [layout.shape for layout in layouts] == [(1, 1, 52)]
