"""One command without a process of its own, so that a test can patch it and catch its errors."""

import typer
from typer.testing import CliRunner


def in_process(command, *arguments, typed=None):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False).stdout
