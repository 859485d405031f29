"""`python -m benchmarks.on_socket DESCRIPTOR ...` is `wavefix ...`, with that socket for the Intel driver's."""

import socket
import sys

from wavefix.cli import main

if __name__ == "__main__":
    import os

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `main` would, were numpy not imported before it
    from firmware_bridge.live import netlink

    connector = socket.socket(fileno=int(sys.argv.pop(1)))
    netlink.open_connector = lambda _group: connector
    main()
