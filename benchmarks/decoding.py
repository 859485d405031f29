"""Decoding speed of each format beside csiread's, on real captures repeated to a small and a large size.

Run as `python -m benchmarks.decoding [FOLDER]`, where FOLDER holds the captures that the tests use.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import csiread  # type: ignore[import-untyped]

from benchmarks.tables import print_header, print_row
from firmware_bridge.capture import Capture
from training.paper.timing import processor_ms

_LARGE_BYTES = 32 * 2**20
_RUNS = 5


class Case(NamedTuple):
    capture: str
    reference: Callable[[str], Any] | None  # None where csiread has no reader
    header_bytes: int = 0  # at the start of the file, not to be repeated


def _nexmon(chip: str, width_mhz: int) -> Callable[[str], Any]:
    return lambda file: csiread.Nexmon(file, chip, width_mhz, if_report=False)


CASES = (
    Case("intel5300/ap_3x2.dat", lambda file: csiread.Intel(file, 3, 2, if_report=False)),
    Case("intel5300/monitor_mpdu_3x1.dat", lambda file: csiread.Intel(file, 3, 1, if_report=False)),
    Case("atheros/le_3x2.dat", lambda file: csiread.Atheros(file, 3, 2, if_report=False)),
    Case("nexmon/bcm43455_40.pcap", _nexmon("43455c0", 40), 24),
    Case("nexmon/bcm4339_80_3streams.pcap", _nexmon("4339", 80), 24),
    Case("nexmon/bcm4366_20_3cores.pcap", _nexmon("4366c0", 20), 24),
    Case(
        "picoscenes/qca9300.csi", lambda file: csiread.Picoscenes(file, {"CSI": (56, 3, 1)}, if_report=False)
    ),
    Case("feitcsi/vht80.dat", None),
    Case("esp32/tool_lltf_no_header.csv", lambda file: csiread.ESP32(file, if_report=False)),
    Case("esp32/espcsi_ht40.csv", None),
)


def _best_s(work: Callable[[], object]) -> float:
    return min(processor_ms(work) for _ in range(_RUNS)) / 1000


def _measure(case: Case, path: Path) -> list[str]:
    ours_s = _best_s(lambda: sum(1 for _ in Capture(path, warns=False)))
    capture = Capture(path, warns=False)
    for _ in capture:
        pass
    reference = case.reference
    ratio = f"{ours_s / _best_s(lambda: reference(str(path)).read()):.2f}" if reference else "-"
    return [f"{path.stat().st_size / 1e6:.2f}", f"{capture.records / ours_s:,.0f}", ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("../shared/captures"))
    folder = parser.parse_args().folder
    if not folder.is_dir():
        parser.error(f"{folder} is not a folder")
    print_header(["Capture"], *("MB", "Records/s", "Time over csiread's") * 2)
    with TemporaryDirectory() as scratch:
        for case in CASES:
            small, large = folder / case.capture, Path(scratch) / "large"
            data = small.read_bytes()
            large.write_bytes(data + data[case.header_bytes :] * (_LARGE_BYTES // len(data)))
            print_row(case.capture, *_measure(case, small), *_measure(case, large))


if __name__ == "__main__":
    main()
