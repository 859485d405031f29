"""A simulated floor that is surveyed on several days, with senders that move between them."""

import csv
from dataclasses import replace

import numpy as np

from firmware_bridge.generic import write_generic
from training.simulator.card import sender_address
from training.simulator.surveyor import SimulationPlan, board_name, build, heard_by


class ChangingSite:
    def __init__(self, folder, **plan):
        self.folder, self.plan = folder, replace(SimulationPlan(), **plan)
        self.site, self.card, self.rng = build(self.plan)
        self.rows = []
        self._files = 0

    def grid(self):
        return np.indices(np.array(self.plan.size_m, int)).reshape(2, -1).T + 0.5

    def record(self, points, session, *, without=(), **cells):
        """without: the numbers of senders that are switched off. Returns the new rows."""
        start = len(self.rows)
        for x, y in np.round(points, 3).tolist():
            packets = self.card.record(np.tile([x, y], (self.plan.packets, 1)))
            packets = packets[~np.isin(packets.sender, [sender_address(each) for each in without])]
            boards = {board_name(each): heard_by(each, packets) for each in range(self.plan.senders)}
            for receiver, heard in (boards if self.plan.boards else {"": packets}).items():
                if len(heard):
                    self._files += 1
                    with (self.folder / f"{self._files}.npz").open("wb") as file:
                        write_generic(file, heard)
                    row = {"file": f"{self._files}.npz", "x": x, "y": y, "receiver": receiver}
                    self.rows.append(row | {"session": session, "split": "train"} | cells)
        return self.rows[start:]

    def table(self, rows=None):
        """Writes the table. Row i is on line i + 2."""
        rows = self.rows if rows is None else rows
        with (self.folder / "survey.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
            writer.writeheader()
            writer.writerows(rows)
        return self.folder / "survey.csv"
