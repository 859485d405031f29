"""Results as Markdown, a row at a time."""

from collections.abc import Sequence


def print_header(labels: Sequence[str], *figures: str) -> None:
    print_row(*labels, *figures)
    print("|---" * len(labels) + "|--:" * len(figures) + "|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
