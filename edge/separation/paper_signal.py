"""The paper's signal, which is the default. It stands apart from `Waveform` so that `--help` needs no numpy."""

from typing import Final

TRANSMITTERS, FFT_SIZE, CP, SYMBOLS = 2, 128, 32, 250
MODULATION: Final = "qpsk"
