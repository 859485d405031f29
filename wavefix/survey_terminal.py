"""A survey at a prompt: the surveyor types where the receiver is."""

import re
import sys
import time
from dataclasses import replace

from pydantic import ValidationError
from rich.console import Console, Group, RenderableType
from rich.control import Control
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from firmware_bridge.errors import WavefixError
from training.recorder.folder import SurveyFolder
from training.recorder.recorder import Recorder
from training.recorder.route import Route
from training.recorder.saving import Labels
from training.recorder.sheet import stays_text

_HELP = """\
  X Y                     record a point, in metres; the same place again replaces today's recording
  walk X Y to X Y to ...  record a walk through these waypoints
  redo, undo              record the latest again; take the latest back
  remove X Y              remove a point, whatever its day
  floor N, zone NAME      for what follows; `zone` alone for none
  list, help, quit        everything is saved as it is recorded"""
_NUMBER = r"[+-]?(?:\d+(?:[.,]\d+)?|\.\d+)"
_PLACE = re.compile(rf"\(?\s*({_NUMBER})(?:\s*[,;]\s*|\s+)({_NUMBER})\s*\)?")
_REFRESH_S = 0.1


def parse_place(text: str) -> tuple[float, float]:
    """`3.5 4`, `3.5, 4` or `3,5 4`; but not `3,5,4`, which could be two places."""
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not (found := _PLACE.fullmatch(text)) or re.fullmatch(r"[^\s;]*,[^\s;]*,[^\s;]*", text):
        raise WavefixError(f"{text!r} is not a place. Type x and y in metres, as in 3.5 4, or `help`.")
    return float(found[1].replace(",", ".")), float(found[2].replace(",", "."))


class TerminalSurvey:
    def __init__(self, recorder: Recorder, folder: SurveyFolder, labels: Labels, floor: int) -> None:
        self._recorder, self._folder, self._labels, self._floor = recorder, folder, labels, floor
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._latest = folder.interrupted
        self._points: list[tuple[float, float]] = []  # the last two
        self._mistakes = 0
        self._pending_line = ""  # a line that came in place of a walk's Enter

    def run(self) -> int:
        """Returns how many lines and recordings failed."""
        self._console.print(_HELP, style="dim")
        if self._latest:
            self._console.print(f"The recording at {self._latest} was cut short. `redo` makes it again.")
        try:
            while (line := self._pending_line or self._ask()).lower() not in ("quit", "exit", "q"):
                self._pending_line = ""
                try:
                    self._execute(line)
                except WavefixError as error:
                    self._console.print(str(error), style="red")
                    self._mistakes += 1
        except (EOFError, KeyboardInterrupt):
            self._console.line(self._console.is_terminal)
        return self._mistakes

    def _ask(self) -> str:
        """Read a line. On a terminal, Enter alone continues one step on from the last two points."""
        if not sys.stdin.isatty():
            return input().removeprefix("\N{BYTE ORDER MARK}").strip()
        onward = ""
        if len(self._points) == 2:
            onward = " ".join(f"{round(2 * b - a, 3):.10g}" for a, b in zip(*self._points, strict=True))
        context = [f"floor {self._floor}", self._labels.zone, onward and f"Enter for {onward}"]
        return self._console.input(Text(f"{', '.join(filter(None, context))}> ", "bold")).strip() or onward

    def _execute(self, line: str) -> None:
        word, _, rest = line.expandtabs(1).partition(" ")
        match word.lower():
            case "":
                pass
            case "help" | "?":
                self._console.print(_HELP)
            case "list":
                for entry in self._folder.entries():
                    print(
                        entry.route, *filter(None, (entry[name] for name in ("session", "split", "warning")))
                    )
            case "undo":
                print(self._folder.undo())
            case "remove":
                self._remove(self._route([rest]))
            case "redo":
                if not self._latest:
                    raise WavefixError("Nothing has been recorded yet. Type a place, to record it again.")
                self._record(self._latest)
            case "floor":
                if not re.fullmatch(r"[+-]?\d{1,3}", rest.strip()):
                    raise WavefixError("A floor is a whole number, as in `floor 2` or `floor -1`.")
                self._floor = int(rest)
            case "zone":
                if not stays_text(rest):
                    raise WavefixError("A zone's name must be printable, and not start with = + - or @.")
                self._labels = replace(self._labels, zone=rest.strip())
            case "walk":
                if len(places := re.split("to", rest, flags=re.IGNORECASE)) < 2:
                    raise WavefixError("A walk needs two waypoints or more, as in `walk 1 1 to 8 1 to 8 3`.")
                self._record(self._route(places))
            case _:
                self._record(self._route([line]))

    def _route(self, places: list[str]) -> Route:
        try:
            return Route(floor=self._floor, places=tuple(map(parse_place, places)))
        except ValidationError as error:
            raise WavefixError(f"That cannot be recorded: {error.errors()[0]['msg']}.") from error

    def _remove(self, route: Route) -> None:
        if not (found := [entry for entry in self._folder.entries() if entry.route == route]):
            raise WavefixError(f"Nothing was recorded at {route}. `list` shows what was.")
        self._folder.remove(found)
        print(f"Removed {len(found)} recording(s) at {route}.")

    def _record(self, route: Route) -> None:
        self._latest = route
        try:
            if route.is_walk:
                self._walk(route)
            else:
                self._recorder.start(route, self._labels)
                with self._live_counts():
                    while self._recorder.status().route:
                        time.sleep(_REFRESH_S)
                self._report()
        except (EOFError, KeyboardInterrupt) as interruption:
            self._recorder.cancel()
            self._mistakes += 1
            self._console.print("Cancelled.")
            if isinstance(interruption, EOFError) or not sys.stdin.isatty():
                raise

    def _walk(self, route: Route) -> None:
        self._console.print(f"Stand at {_waypoint(route, 0)}. Press Enter as you set off.")
        self._leave_walk_for(input())
        self._recorder.start(route, self._labels)
        for leg in range(len(route.places) - 1):
            self._console.print(f"Walk steadily to {_waypoint(route, leg + 1)}, and press Enter there.")
            with self._live_counts():
                line = input()
                if not sys.stdin.isatty():  # a key that is brushed while walking means nothing
                    self._leave_walk_for(line)
                self._recorder.reach_waypoint(leg)
                if sys.stdin.isatty():
                    self._console.control(Control.move(y=-1))  # over the line that Enter echoed
            self._report()

    def _leave_walk_for(self, line: str) -> None:
        if line := line.strip():
            self._recorder.cancel()
            self._pending_line = line
            raise WavefixError(
                "The walk is cancelled: it takes Enter alone at its start and at each waypoint."
            )

    def _live_counts(self) -> Live:
        return Live(console=self._console, get_renderable=self._counts, transient=True, redirect_stdout=False)

    def _counts(self) -> RenderableType:
        status = self._recorder.status()
        table = Table("Sender", "Packets", "Per second", "Level", box=None, header_style="dim")
        for column in table.columns[1:]:
            column.justify = "right"
        for sender in status.senders:
            level = "" if sender.rssi_dbm is None else f"{sender.rssi_dbm:.0f} dBm"
            style = "red" if sender.expected and not sender.rate_hz else None
            rate = f"{sender.rate_hz:.{1 if 0 < sender.rate_hz < 1 else 0}f}"
            table.add_row(Text(sender.name), str(sender.packets), rate, level, style=style)
        is_point = status.route and not status.route.is_walk
        bar: list[RenderableType] = [ProgressBar(1, status.progress, 48), Text()] if is_point else []
        return Group(table, *bar, Text(status.alarm or "", "red"))

    def _report(self) -> None:
        status = self._recorder.status()
        if outcome := status.outcome:
            print(outcome.summary, flush=True)
            self._mistakes += not outcome.saved
            is_point = outcome.saved and not outcome.route.is_walk
            if is_point and outcome.route.places[0] not in self._points[-1:]:
                self._points = [*self._points[-1:], outcome.route.places[0]]
            for warning in outcome.warnings:
                self._console.print(f"  Warning: {warning}", style="yellow")
            if outcome.warnings:
                self._console.bell()
                self._console.print("  `redo` records it again.", style="dim")
                self._latest = outcome.route
            if outcome.number == 1 and status.advice:
                self._console.print(status.advice, style="yellow")


def _waypoint(route: Route, index: int) -> Route:
    return Route(places=route.places[index : index + 1])
