"""Names that users type, and that end up in topics or are matched against captures."""

import re


def topic_level(text: str) -> str:
    if not text or len(text) > 64 or not text.isprintable() or set(text) & set("/+#") or text[0] == "$":
        raise ValueError("must be 1 to 64 printable characters, without / + # or a leading $")
    return text


def sender_spelling(name: str) -> str:
    """A MAC address as captures spell it, however it was typed; any other name as it is."""
    digits = re.sub("[:.-]", "", name)
    return bytes.fromhex(digits).hex(":") if re.fullmatch("[0-9a-fA-F]{12}", digits) else name
