"""What a capture holds, gathered in one pass and in bounded memory."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from edge.wording import counted, printable
from firmware_bridge.capture import Capture
from firmware_bridge.devices.decoder import rows_by_kind
from firmware_bridge.packets import LEVEL_ONLY, Layout, Packets

MAX_SENDERS, MAX_LAYOUTS = 4096, 64  # packets beyond these count only in the totals
_MAX_CARRIERS = 16
_ROWS_SHOWN = 20


@dataclass
class Span:
    """The count, sum and range of some numbers."""

    count: int = 0
    total: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf

    def add(self, values: np.ndarray[Any, Any]) -> None:
        if len(values):
            self.count += len(values)
            self.total += float(values.sum(dtype=np.float64))
            self.lowest = min(self.lowest, float(values.min()))
            self.highest = max(self.highest, float(values.max()))

    @property
    def width(self) -> float:
        return self.highest - self.lowest if self.count else 0.0


@dataclass
class SenderSummary:
    time_s: Span = field(default_factory=Span)
    rssi_dbm: Span = field(default_factory=Span)
    longest_gap_s: float = 0.0
    layouts: Counter[Layout | None] = field(default_factory=Counter)  # None for all beyond MAX_LAYOUTS

    @property
    def rate_hz(self) -> float | None:
        return (self.time_s.count - 1) / self.time_s.width if self.time_s.width else None


class CaptureSummary:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.time_s = Span()
        self.layouts: Counter[Layout] = Counter()
        self.senders: dict[str, SenderSummary] = {}
        self.carriers_hz: set[float] = set()
        self.scans = 0  # that heard a sender, where the capture holds separate scans
        for batch in capture:
            self._add(batch)

    def _add(self, batch: list[Packets]) -> None:
        time_s, names, rssi_dbm = (
            np.concatenate([getattr(packets, column) for packets in batch])
            for column in ("time_s", "sender", "rssi_dbm")
        )
        self.time_s.add(time_s)
        self.scans += len(np.unique(time_s)) if self.capture.separate_scans else 0
        for rows in rows_by_kind(names):
            name = str(names[rows[0]])
            if name not in self.senders and len(self.senders) == MAX_SENDERS:
                continue
            sender = self.senders.setdefault(name, SenderSummary())
            times_s = np.sort(time_s[rows])
            gaps_s = np.diff(times_s, prepend=sender.time_s.highest if sender.time_s.count else times_s[0])
            sender.longest_gap_s = max(sender.longest_gap_s, float(gaps_s.max()))
            sender.time_s.add(times_s)
            sender.rssi_dbm.add(rssi_dbm[rows][np.isfinite(rssi_dbm[rows])])
        for packets in batch:
            self._count_layout(packets)

    def _count_layout(self, packets: Packets) -> None:
        if packets.carrier_hz and len(self.carriers_hz) < _MAX_CARRIERS:
            self.carriers_hz.add(packets.carrier_hz)
        layout = packets.layout if packets.layout in self.layouts or len(self.layouts) < MAX_LAYOUTS else None
        if layout:
            self.layouts[layout] += len(packets)
        for name, count in Counter(packets.sender.tolist()).items():
            if name in self.senders:
                self.senders[name].layouts[layout] += count

    def busiest_senders(self) -> list[tuple[str, SenderSummary]]:
        return sorted(self.senders.items(), key=lambda item: (-item[1].time_s.count, item[0]))

    def busiest_sender_of(self, layout: Layout) -> str:
        return max(self.senders, key=lambda name: self.senders[name].layouts[layout])

    def notes(self) -> list[str]:
        """What the tables leave unexplained, in sentences."""
        notes = self.capture.notes + self.capture.fault_notes()
        if (
            self.capture.is_table
            and self.capture.separate_scans
            and (empty := self.capture.records - self.scans)
        ):
            notes.append(
                f"No sender was heard in {counted(empty, 'row')}, for which there will be no position."
            )
        if all(sender.rssi_dbm.count for sender in self.senders.values()):
            return notes
        cause = self.capture.why_no_level or "The capture does not record one for every sender."
        return [*notes, f"No level: {cause} Positions are less accurate without it."]

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.capture.format,
            "records": self.capture.records,
            "packets": self.time_s.count,
            "scans": self.scans if self.capture.separate_scans else None,
            "duration_s": round(self.time_s.width, 6),
            "carriers_hz": sorted(self.carriers_hz),
            "skipped": dict(sorted(self.capture.skipped.items())),
            "faulty_senders": self.capture.screen.senders_by_fault(),
            "notes": self.notes(),
            "senders": {name: self._sender_to_json(sender) for name, sender in self.busiest_senders()},
            "shapes": [
                {
                    "packets": count,
                    "rx": layout.rx,
                    "tx": layout.tx,
                    "subcarriers": len(layout.subcarriers),
                    "lowest_bin": layout.subcarriers[0],
                    "highest_bin": layout.subcarriers[-1],
                    "spacing_hz": layout.spacing_hz,
                    "has_phase": layout.has_phase,
                }
                for layout, count in self.layouts.most_common()
            ],
        }

    @staticmethod
    def _sender_to_json(sender: SenderSummary) -> dict[str, Any]:
        level = sender.rssi_dbm
        return {
            "packets": sender.time_s.count,
            "rate_hz": sender.rate_hz and round(sender.rate_hz, 3),
            "longest_gap_s": round(sender.longest_gap_s, 6),
            "rssi_dbm": {
                "mean": round(level.total / level.count, 1),
                "min": round(level.lowest, 1),
                "max": round(level.highest, 1),
            }
            if level.count
            else None,
            "shapes": len(sender.layouts),
        }

    def __rich__(self) -> Group:
        described = self.to_json()
        skipped = [(reason, f"{count:,}") for reason, count in self.capture.skipped.most_common()]
        return Group(
            *(
                self._scans_shown(described)
                if self.capture.separate_scans
                else self._packets_shown(described)
            ),
            *_table(("Skipped", "Count"), skipped),
            *(Text(f"\n{note}") for note in described["notes"]),
        )

    def _scans_shown(self, described: dict[str, Any]) -> list[Text | Table]:
        """Scans in no order have no rates or gaps."""
        headline = Text(
            f"{printable(self.capture.path.name)}: {self.capture.format}, {counted(self.scans, 'scan')} with "
            f"{counted(self.time_s.count, 'level')} from {counted(len(self.senders), 'sender')}"
        )
        senders = [
            (printable(name), f"{sender['packets']:,}", _level_text(sender["rssi_dbm"]))
            for name, sender in described["senders"].items()
        ]
        return [headline, *_table(("Sender", "Scans", "Level, dBm"), senders)]

    def _packets_shown(self, described: dict[str, Any]) -> list[Text | Table]:
        carriers = ", ".join(f"{hz / 1e6:g}" for hz in described["carriers_hz"])
        headline = Text(
            f"{printable(self.capture.path.name)}: {self.capture.format}, {self.capture.records:,} records, "
            f"{self.time_s.count:,} packets over {self.time_s.width:,.1f} s"
            + (f", at {carriers} MHz" if carriers else "")
        )
        senders = [
            (
                printable(name),
                f"{sender['packets']:,}",
                f"{sender['rate_hz']:,.1f}" if sender["rate_hz"] else "-",
                f"{sender['longest_gap_s']:,.2f}",
                _level_text(sender["rssi_dbm"]),
                str(sender["shapes"]),
            )
            for name, sender in described["senders"].items()
        ]
        shapes = [(_shape_text(layout), f"{count:,}") for layout, count in self.layouts.most_common()]
        return [
            headline,
            *_table(("Sender", "Packets", "Rate, Hz", "Max gap, s", "Level, dBm", "Shapes"), senders),
            *_table(("Shape", "Packets"), shapes),
        ]


def _level_text(level: dict[str, float] | None) -> str:
    return "{mean:.0f} ({min:.0f} to {max:.0f})".format(**level) if level else "-"


def _shape_text(layout: Layout) -> str:
    bins = "" if layout == LEVEL_ONLY else f", bins {layout.subcarriers[0]} to {layout.subcarriers[-1]}"
    return f"{layout}{bins}"


def _table(headings: tuple[str, ...], rows: list[Any]) -> list[Text | Table]:
    if not rows:
        return []
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, justify="left" if heading == headings[0] else "right", overflow="fold")
    for row in rows[:_ROWS_SHOWN]:
        table.add_row(*map(Text, row))
    more = [Text(f"and {len(rows) - _ROWS_SHOWN:,} more; see --json")] if len(rows) > _ROWS_SHOWN else []
    return [Text(), table, *more]
