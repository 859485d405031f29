"""Whether a board hears the tags on its list."""

from collections.abc import Mapping

from edge.wording import counted, some
from wavefix.doctor.activity import SourceActivity
from wavefix.doctor.findings import Finding


def check_tags(activity: SourceActivity, tags: Mapping[str, str]) -> Finding:
    """tags: address to name. No board hears every tag of a building, so one is enough."""
    rates = {
        name: round(activity.rate_hz(activity.senders[address].packets), 2)
        for address, name in tags.items()
        if address in activity.senders
    }
    if not rates:
        return Finding(
            "tags",
            "failed",
            f"No listed tag is heard. The list has {some(tags)}, but the senders are {some(activity.senders)}.",
            "Hold a tag near this board, switched on and on its channel, and compare its address with the list.",
        )
    silent = [name for name in dict.fromkeys(tags.values()) if name not in rates]
    details = [f"heard: {some(f'{name} ({rate:.1f}/s)' for name, rate in rates.items())}"]
    details += [f"not heard: {some(silent)}"] * bool(silent)
    message = f"{len(rates)} of {counted(len(rates) + len(silent), 'listed tag')} heard."
    return Finding("tags", "ok", message, details=details, data={"packets_per_s": rates, "silent": silent})
