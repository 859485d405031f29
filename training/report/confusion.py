"""Confusion matrices of zones and of floors."""

from collections import Counter
from collections.abc import Sequence

from edge.model.file import Model
from training.evaluation.evaluate import Results
from training.report.markup import Markup, joined, section, share, table, tag

_LARGEST_MATRIX = 14
_MOST_ROWS, _MOST_MIX_UPS = 20, 3  # of the list that stands in for a larger matrix
_NO_ZONE = "(no zone)"


def zones_section(model: Model, results: Results) -> Markup:
    if not model.manifest.zones:
        return section("Zone confusion", "This model has no zones. Draw them in the survey, and train again.")
    pairs = Counter(
        (true or _NO_ZONE, fix.zone or _NO_ZONE)
        for each in results.located
        for true, fix in zip(each.true_zones, each.fixes, strict=True)
    )
    known = [zone.name for zone in model.manifest.zones if zone.name]
    names = [*dict.fromkeys([*known, *(true for true, _ in pairs if true != _NO_ZONE)]), _NO_ZONE]
    untested = len(set(names[:-1]) - {true for true, _ in pairs})
    return section(
        "Zone confusion",
        "Each row is where the fixes truly were, and shows which zone they named. An unfamiliar fix names none."
        + f" Zones without a test fix: {untested}." * bool(untested),
        _confusion("zone", pairs, names),
    )


def floors_section(model: Model, results: Results) -> Markup | None:
    pairs = Counter(
        (f"Floor {each.recording.floor}", f"Floor {fix.floor}")
        for each in results.located
        for fix in each.fixes
    )
    floors = sorted({*model.floors, *(each.recording.floor for each in results.located)})
    if len(floors) == 1:
        return None
    return section(
        "Floor confusion",
        "Errors in metres are measured along the floor, so a wrong floor shows only here.",
        _confusion("floor", pairs, [f"Floor {floor}" for floor in floors]),
    )


def _confusion(kind: str, pairs: Counter[tuple[str, str]], order: Sequence[str]) -> Markup:
    named_in: dict[str, Counter[str]] = {name: Counter() for name in order}
    for (true, named), count in pairs.items():
        named_in[true][named] = count
    used = {name for pair in pairs for name in pair}
    names = [name for name in order if name in used]
    rows = {true: row for true, row in named_in.items() if row}
    if len(names) > _LARGEST_MATRIX:
        worst_first = sorted(rows, key=lambda true: rows[true][true] / rows[true].total())
        head = [f"True {kind}", "Right", "Fixes", "Taken for"]
        listed = table(
            head, [_mix_ups(true, rows[true]) for true in worst_first[:_MOST_ROWS]], "figures mix-ups"
        )
        note = tag("p", f"These are the worst {_MOST_ROWS} of {len(rows)}.", class_="note")
        return joined([listed, note if len(rows) > _MOST_ROWS else None])
    body = [
        [true, *(_cell(row[named] / row.total(), named == true) for named in names), f"{row.total():,}"]
        for true, row in rows.items()
    ]
    return table([f"True {kind}", *(tag("span", name) for name in names), "Fixes"], body, "figures matrix")


def _cell(part: float, is_right: bool) -> Markup:
    classes = ("right" if is_right else "wrong") + " strong" * (part > 0.6)
    return tag("span", share(part) if part or is_right else "", class_=classes, style=f"--part:{part:.2f}")


def _mix_ups(true: str, row: Counter[str]) -> list[object]:
    others = [f"{name} ({share(count / row.total())})" for name, count in row.most_common() if name != true]
    return [true, share(row[true] / row.total()), f"{row.total():,}", ", ".join(others[:_MOST_MIX_UPS])]
