"""Checks this machine's clock. Most boards have no battery for theirs."""

import ctypes
import time
from pathlib import Path

from wavefix.doctor.findings import Finding

_TIME_ERROR = 5  # adjtimex: nothing keeps the clock synchronised
_TIMEX_BYTES = 512  # more than the structure has on any architecture
_SLACK_S = 86_400
_REMEDY = "Turn on network time with `sudo timedatectl set-ntp true`, and let the board reach a time server."


def check_clock() -> Finding:
    now_s = time.time()
    shown = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(now_s))
    if now_s < Path(__file__).stat().st_mtime - _SLACK_S:
        message = f"The clock says {shown}, before wavefix was installed. Certificates will be refused."
        return Finding("clock", "failed", message, _REMEDY)
    if not is_synchronised():
        message = f"The clock says {shown}, but is not synchronised, so the times in messages may be wrong."
        return Finding("clock", "warning", message, _REMEDY)
    return Finding("clock", "ok", f"{shown}, synchronised.")


def is_synchronised() -> bool:
    """Asks the kernel, so it works with any time service. A zeroed request changes nothing.

    The daemon cannot ask this way, since its unit's ProtectClock forbids the call.
    """
    return ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES)) not in (_TIME_ERROR, -1)
