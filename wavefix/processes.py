"""Signals to this process, and starting others."""

import signal
import sys
from threading import Event

# -P keeps the working folder off the module path, where a user's own edge.py or wavefix.py would be imported.
RUN_MODULE = (sys.executable, "-P", "-m")


def event_on(*signals: signal.Signals) -> Event:
    """An event that is set whenever one of these signals arrives."""
    event = Event()
    for number in signals:
        signal.signal(number, lambda *_: event.set())
    return event
