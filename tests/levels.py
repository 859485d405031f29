"""A simulated site of levels alone: 24 access points on two floors, with a log-distance path loss."""

import csv

import numpy as np

SENDERS = [f"ap{index:02}" for index in range(24)]
POINTS = np.array(
    [(x, y, floor) for floor in (0, 1) for x in range(0, 20, 4) for y in range(0, 16, 4)], float
)
_SENDER_PLACES = (
    np.random.default_rng(1).uniform((-4, -4, 0), (20, 16, 2), (len(SENDERS), 3))
    // (0.5, 0.5, 1)
    * (0.5, 0.5, 1)
)


def scans_at(places, rng):
    """[scan, sender] in dBm, NaN where not heard, from places [scan, 3]: x, y and floor."""
    apart = np.asarray(places)[:, None] - _SENDER_PLACES
    distance_m = np.hypot(np.linalg.norm(apart[..., :2], axis=2), 2)
    levels = -35 - 30 * np.log10(distance_m) - 16 * np.abs(apart[..., 2]) + rng.normal(0, 2, distance_m.shape)
    return np.where(levels > -86, levels.round(), np.nan)


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [header, *([cell if cell == cell else "" for cell in row] for row in rows)]
        )
    return path


def write_table(path, *, with_split=True):
    """Three scans at each point, then 40 test scans between the points by a phone that reads 5 dB lower."""
    rng = np.random.default_rng(0)
    places = POINTS.repeat(3, axis=0)
    rows = [
        [*place, "train" * with_split, *scan]
        for place, scan in zip(places, scans_at(places, rng), strict=True)
    ]
    if with_split:
        places = np.column_stack([rng.uniform((0, 0), (16, 12), (40, 2)).round(2), np.arange(40) % 2])
        rows += [
            [*place, "test", *scan - 5] for place, scan in zip(places, scans_at(places, rng), strict=True)
        ]
    return write_csv(path, ["x", "y", "floor", "split", *SENDERS], rows)


def write_log(path, time_s, levels, column="sender"):
    """time_s: [scan], or [scan, sender] where the readings do not come together."""
    time_s = np.broadcast_to(np.reshape(time_s, (len(levels), -1)), levels.shape)
    rows = [
        (time_s[at], SENDERS[at[1]], levels[at]) for at in zip(*np.nonzero(~np.isnan(levels)), strict=True)
    ]
    return write_csv(path, ["time_s", column, "rssi_dbm"], rows)
