"""The `wavefix` command."""

import gc
import io
import logging
import os
import re
import sys
from importlib import import_module
from inspect import cleandoc
from typing import Annotated

import typer

from firmware_bridge.errors import WavefixError

_COMMANDS = (
    *("demo", "doctor", "survey", "train", "evaluate", "run", "map"),
    *("locate", "profile", "inspect", "simulate", "separate", "study"),
)
_OBJECTS_PER_COLLECTION = 20_000  # at Python's 700, a tenth of the start-up goes on searching for garbage

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for name in _COMMANDS:
    command = getattr(import_module(f"wavefix.commands.{name}"), name)
    description = cleandoc(command.__doc__)
    # \b keeps an example on one line, so that it can be pasted.
    unwrapped = re.sub(r"\n\n(?=.*: wavefix )", "\n\n\b\n", description)
    app.command(help=unwrapped, short_help=description.partition("\n")[0])(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"wavefix {version('wavefix')}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Indoor positions on MQTT, from the WiFi signals that a small ARM board hears."""


def _use_utf8() -> None:
    """Names are UTF-8 in settings, topics and JSON, whatever the locale says."""
    if sys.getfilesystemencoding() == "ascii":  # for arguments and paths, Python can switch only as it starts
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def main() -> None:
    _use_utf8()
    # The matrices are small: more threads would only cost a board memory and time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for package in ("firmware_bridge", "edge", "converter", "training", "wavefix"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app()
    except WavefixError as error:
        print(f"wavefix: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # Python would otherwise search all its libraries for garbage on the way out
