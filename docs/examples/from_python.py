"""Read a capture, get its moments, and locate it: python from_python.py MODEL CAPTURE"""

import sys

import numpy as np

import wavefix

model_file, capture_file = sys.argv[1:]

packets = wavefix.read_capture(capture_file)
print(f"{len(packets)} packets of {packets.layout}")

level_dbm = wavefix.moments(packets)["level"][:, 0]
for sender in np.unique(packets.sender):
    print(f"{sender}: {level_dbm[packets.sender == sender].mean():.1f} dBm")

for fix in wavefix.load_model(model_file).locate(capture_file):
    print(
        f"{fix.time_s:.1f} s: {fix.x_m:.2f}, {fix.y_m:.2f} within {fix.radius_m:.1f} m, {fix.zone}, {fix.quality}"
    )
