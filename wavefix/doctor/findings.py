"""What a check finds, and how that is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rich.console import Console
from rich.table import Table
from rich.text import Text

from edge.wording import counted, printable

Status = Literal["ok", "warning", "failed"]

_STYLES: dict[Status, str] = {"ok": "green", "warning": "yellow", "failed": "bold red"}


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    message: str
    remedy: str | None = None
    details: list[str] = field(default_factory=list)  # lines under the message
    data: dict[str, Any] = field(default_factory=dict)  # the same for programs


def explained(check: str, status: Status, explanation: object, otherwise: str) -> Finding:
    """From one of the product's own messages, which end with their remedy if they have two sentences."""
    cause, _, remedy = str(explanation).rstrip(".").rpartition(". ")
    return Finding(check, status, f"{cause or remedy}.", f"{remedy}." if cause else otherwise)


def alias_hint(strangers: Sequence[str], missing: Sequence[str]) -> str:
    """A sentence to follow a remedy. It names only what leaves no choice."""
    if not strangers:
        return ""
    new, old = strangers[0] if len(strangers) == 1 else "NEW", missing[0] if len(missing) == 1 else "OLD"
    return f' If one was replaced in the same place, set: aliases = {{ "{new}" = "{old}" }}'


def show(finding: Finding, console: Console) -> None:
    lines = [Text(printable(finding.message))]
    lines += [Text(f"  {printable(line)}") for line in finding.details]
    if finding.remedy:
        lines.append(Text.assemble(("What to do: ", "bold"), printable(finding.remedy)))
    status = Text(f"{finding.status.upper():<8}", _STYLES[finding.status])
    if not console.is_terminal:  # unwrapped, so that it can be searched
        print(f"{status}{finding.check:<9}" + f"\n{'':<17}".join(map(str, lines)), flush=True)
        return
    grid = Table.grid()
    grid.add_column(width=8)
    grid.add_column(width=9)
    grid.add_column(overflow="fold")
    grid.add_row(status, Text(finding.check, "bold"), Text("\n").join(lines))
    console.print(grid)


def conclusion(findings: list[Finding]) -> str:
    failed, warned = (sum(each.status == status for each in findings) for status in ("failed", "warning"))
    if failed:
        return f"{counted(failed, 'check')} failed. Put that right, and run doctor again."
    return f"Nothing failed, but see the {counted(warned, 'warning')}." if warned else "All checks passed."
