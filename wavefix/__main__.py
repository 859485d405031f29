import sys
from pathlib import Path

# `python -m` puts the working folder first on the module path, where a user's own edge.py would hide ours.
if not sys.flags.safe_path and Path(sys.path[0]).resolve() != Path(__file__).resolve().parents[1]:
    del sys.path[0]

from wavefix.cli import main

main()
