"""What a check finds, and how that is shown."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rich.console import Console
from rich.text import Text

from edge.wording import counted, printable

Status = Literal["ok", "warning", "failed"]

_STYLES: dict[Status, str] = {"ok": "green", "warning": "yellow", "failed": "bold red"}
_STATUS_WIDTH, _CHECK_WIDTH = 8, 9


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    remedy: str | None = None
    details: list[str] = field(default_factory=list)  # lines under the message
    data: dict[str, Any] = field(default_factory=dict)  # for --json


def explained(check: str, status: Status, explanation: object, otherwise: str) -> Finding:
    """A finding from an error message. Of several sentences, the last is the remedy; else `otherwise` is."""
    cause, _, remedy = str(explanation).rstrip(".").rpartition(". ")
    return Finding(check, status, f"{cause or remedy}.", f"{remedy}." if cause else otherwise)


def alias_hint(strangers: Sequence[str], missing: Sequence[str]) -> str:
    """A sentence that suggests an alias. It fills in a name only where there is a single candidate."""
    if not strangers:
        return ""
    new, old = strangers[0] if len(strangers) == 1 else "NEW", missing[0] if len(missing) == 1 else "OLD"
    return f' If one was replaced in the same place, set: aliases = {{ "{new}" = "{old}" }}'


def at_most(lines: list[str], most: int) -> list[str]:
    """A finding's details, cut short."""
    return (
        lines if len(lines) <= most else [*lines[:most], f"and {len(lines) - most} more, which --json lists"]
    )


def show(finding: Finding, console: Console) -> None:
    lines = [finding.message, *(f"  {line}" for line in finding.details)]
    lines += [f"What to do: {finding.remedy}"] if finding.remedy else []
    lines, indent = list(map(printable, lines)), _STATUS_WIDTH + _CHECK_WIDTH
    if console.is_terminal:  # piped output is not wrapped, so that it can be searched
        lines = [part for line in lines for part in textwrap.wrap(line, max(console.width - indent, 20))]
    status = finding.status.upper().ljust(_STATUS_WIDTH), _STYLES[finding.status]
    text = Text.assemble(status, (finding.check.ljust(_CHECK_WIDTH), "bold"), f"\n{'':{indent}}".join(lines))
    text.highlight_words(["What to do:"], "bold")
    console.print(text, soft_wrap=True)


def conclusion(findings: list[Finding]) -> str:
    failed, warned = (sum(each.status == status for each in findings) for status in ("failed", "warning"))
    if failed:
        return f"{counted(failed, 'check')} failed. Put that right, and run doctor again."
    return f"Nothing failed, but see the {counted(warned, 'warning')}." if warned else "All checks passed."
