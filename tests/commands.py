"""Running the real command, as a user does."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "wavefix"]


def wavefix(*arguments, check=True):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert not check or done.returncode == 0, done.stderr
    return done


def refusal(*arguments):
    """The one line that a command fails with."""
    done = wavefix(*arguments, check=False)
    assert done.returncode != 0
    assert done.stdout == ""
    assert "Traceback" not in done.stderr
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("wavefix: ")]
    return line


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def daemon(*arguments, **options):
    with subprocess.Popen(
        [*COMMAND, "run", *map(str, arguments)], stderr=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition, timeout_s=20, step=lambda: time.sleep(0.01)):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        step()
    return result
