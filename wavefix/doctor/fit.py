"""Whether what is heard is what the model was trained on."""

from collections.abc import Iterator

from edge.features.links import OTHER_SETUP
from edge.fix import Fix
from edge.locating import PacketTally
from edge.model.file import Model
from edge.pipeline import Pipeline
from edge.settings import PartialSettings
from edge.wording import counted, some
from firmware_bridge.packets import Batch
from wavefix.doctor.activity import SourceActivity
from wavefix.doctor.findings import Finding, alias_hint, explained


class Trial:
    """Locates as the daemon would, and judges the fixes."""

    def __init__(self, model: Model, settings: PartialSettings, *, separate_scans: bool = False) -> None:
        self._model, self._aliases = model, settings.aliases
        self._tally = PacketTally(model)
        self._pipeline = Pipeline(
            model,
            track=settings.track,
            separate_scans=separate_scans,
            interval_s=settings.interval_s,
            aliases=settings.aliases,
        )
        self._fixes: list[Fix] = []

    def add(self, batch: Batch, *, flush: bool = False) -> None:
        self._tally.add(outcome := self._pipeline.add(batch, flush=flush))
        self._fixes += outcome.fixes

    def findings(self, hearing: SourceActivity) -> Iterator[Finding]:
        self.add([], flush=True)
        fixes, tally = self._fixes, self._tally
        if not fixes:
            why = f"What is heard does not fit the model: {tally.why_no_fix(hearing.skipped)}"
            yield explained("fit", "failed", why, "Switch the other senders on.")
            return
        heard = {self._aliases.get(name, name) for name in hearing.senders}
        usable = {sender for sender, count in tally.take_counts().items() if count} & heard
        last = fixes[-1]
        where = f"x {last.x_m:.1f}, y {last.y_m:.1f}, within {last.radius_m:.1f} m"
        where += f", on floor {last.floor}" if len(self._model.floors) > 1 else ""
        where += f", in {last.zone}" if last.zone else ""
        unfamiliar = sum(fix.quality == "unfamiliar" for fix in fixes) / len(fixes)
        data = {"fixes": len(fixes), "x": last.x_m, "y": last.y_m, "unfamiliar_share": unfamiliar}
        message = f"{len(usable)} of the model's {counted(len(tally.senders), 'sender')} heard"
        if unfamiliar > 0.5:
            yield Finding(
                "fit",
                "warning",
                f"{message}, but the signal is unlike the survey in {unfamiliar:.0%} of fixes.",
                "Try again at a surveyed spot, with the receiver held as in the survey. If senders or furniture "
                "have moved, survey a few points again and retrain.",
                data=data,
            )
        else:
            yield Finding("fit", "ok", f"{message}. The position is {where}.", data=data)
        if (heard & set(tally.senders)) - usable and tally.unused[OTHER_SETUP]:
            yield explained("fit", "warning", f"Some packets do not fit: {tally.why_unused()}", "")
        if silent := [sender for sender in last.missing if sender not in heard]:
            remedy = "Check their power and channel." + alias_hint(sorted(heard - set(tally.senders)), silent)
            message = f"The survey heard senders around here that are silent now: {some(silent)}."
            yield Finding("fit", "warning", message, remedy, data={"missing": silent})
