"""Names that users type, and that end up in topics."""

import re


def topic_level(text: str) -> str:
    if not text or len(text) > 64 or not text.isprintable() or set(text) & set("/+#") or text[0] == "$":
        raise ValueError("must be 1 to 64 printable characters, without / + # or a leading $")
    return text


def espresense_id(typed: str) -> str:
    """A device's id as ESPresense nodes spell it. Labels and apps print addresses and UUIDs in other ways."""
    if re.fullmatch("[0-9a-fA-F]{12}", digits := re.sub("[:.-]", "", typed)):
        return digits.lower()
    if beacon := re.fullmatch("ibeacon:(.*)", typed.lower()):
        typed = f"iBeacon:{beacon[1]}"
    if not typed or len(typed) > 200 or not typed.isprintable() or set(typed) & set("/+#"):
        raise ValueError(f"{typed!r} is no device's id, which is 1 to 200 characters without / + #")
    return typed
