"""Commands that run until they are stopped: the simulated ESP32, and the pages."""

import subprocess
import threading
from contextlib import contextmanager

from tests.commands import COMMAND, eventually


class Running:
    """`out` and `err` gather its lines."""

    def __init__(self, process):
        self.process, self.out, self.err = process, [], []
        self.readers = [
            threading.Thread(
                target=lambda pipe=pipe, lines=lines: [lines.append(line.strip()) for line in pipe]
            )
            for pipe, lines in [(process.stdout, self.out), (process.stderr, self.err)]
        ]
        for reader in self.readers:
            reader.start()

    def line(self, index=0):
        eventually(lambda: len(self.out) > index or self.process.poll() is not None, 120)
        assert len(self.out) > index, self.err
        return self.out[index]

    def has_said(self, text):
        return eventually(lambda: any(text in line for line in self.err), 60)

    def type(self, line):
        print(line, file=self.process.stdin, flush=True)


@contextmanager
def running(*arguments, program=COMMAND, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*program, *map(str, arguments)], text=True, **pipes, **options) as process:
        command = Running(process)
        try:
            yield command
        finally:
            process.terminate()
            for reader in command.readers:
                reader.join()
    assert not any("Traceback" in line for line in command.err), "\n".join(command.err)


def simulated_esp32(folder, *options):
    """On a floor of two rooms, 10 m by 5 m, which esp32.png shows; it follows a survey into `folder`/site."""
    return running(
        "simulate",
        "--live",
        folder / "esp32",
        "-o",
        folder / "site",
        "--width",
        10,
        "--depth",
        5,
        "--senders",
        6,
        *options,
    )
