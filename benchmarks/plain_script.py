"""What someone might write in place of wavefix: csiread, and scikit-learn's nearest neighbours on amplitudes.

`fit SURVEY.csv MODEL` and `locate MODEL CAPTURE` are apart, so that it is no more charged for training than wavefix is.
"""

import csv
import json
import pickle
import sys
from pathlib import Path

import csiread
import numpy as np
from sklearn.neighbors import KNeighborsRegressor

WINDOW = 10


def read_windows(path):
    """Each window's last time in seconds, and its mean amplitudes in dB [window, subcarrier x rx x tx]."""
    capture = csiread.Intel(str(path), 3, 2, if_report=False)
    capture.read()
    full = capture.Ntx == 2
    csi, time_s = capture.get_scaled_csi()[full], capture.timestamp_low[full] / 1e6
    windows = len(csi) // WINDOW
    amplitude_db = 20 * np.log10(np.abs(csi[: windows * WINDOW]) + 1e-6)
    return time_s[WINDOW - 1 :: WINDOW], amplitude_db.reshape(windows, WINDOW, 180).mean(axis=1)


def fit(survey, model):
    with survey.open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "train"]
    fingerprints = [read_windows(survey.parent / row["file"])[1] for row in rows]
    xy = np.repeat([(float(row["x"]), float(row["y"])) for row in rows], list(map(len, fingerprints)), axis=0)
    model.write_bytes(
        pickle.dumps(KNeighborsRegressor(5, weights="distance").fit(np.vstack(fingerprints), xy))
    )


def locate(model, capture):
    times_s, fingerprints = read_windows(capture)
    positions = pickle.loads(model.read_bytes()).predict(fingerprints)
    for time_s, (x, y) in zip(times_s.tolist(), positions.tolist(), strict=True):
        print(json.dumps({"file": str(capture), "time_s": time_s, "x": round(x, 3), "y": round(y, 3)}))


if __name__ == "__main__":
    {"fit": fit, "locate": locate}[sys.argv[1]](*map(Path, sys.argv[2:]))
