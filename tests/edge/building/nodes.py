"""What ESPresense nodes publish, after src/BleFingerprint.cpp of their firmware."""

import csv
import json
from collections import defaultdict

import numpy as np

BEACON = "iBeacon:e2c56db5-dffb-48d2-b060-d0f5a71096e0-1-2"
STRANGER = "apple:1005:9-26"


def report(node, rssi_dbm, device=BEACON):
    """The topic and the payload."""
    fields = {"mac": "c3000012ab34", "id": device, "rssi@1m": -59, "rssi": rssi_dbm, "rxAdj": 0, "int": 450}
    return f"espresense/devices/{device}/{node}", json.dumps(fields | {"distance": 3.21})


def reports_of(level_log, every_s, smoothing_s=0.0):
    """(time, node, level) in order of time. Each node has its own phase, and gives the median of `smoothing_s`."""
    readings, rng, reports = defaultdict(list), np.random.default_rng(0), []
    with level_log.open() as file:
        for row in csv.DictReader(file):
            readings[row["receiver"]].append((float(row["time_s"]), float(row["rssi_dbm"])))
    for node, own in readings.items():
        (times_s, levels_dbm), due_s = np.array(own).T, rng.uniform(0, every_s)
        for time_s in times_s.tolist():
            if time_s >= due_s:
                recent = levels_dbm[(times_s >= time_s - smoothing_s) & (times_s <= time_s)]
                reports.append((time_s, node, float(np.median(recent))))
                due_s += every_s
    return sorted(reports)
