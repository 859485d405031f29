"""Names that users type, and that end up in topics."""


def topic_level(text: str) -> str:
    if not text or len(text) > 64 or not text.isprintable() or set(text) & set("/+#") or text[0] == "$":
        raise ValueError("must be 1 to 64 printable characters, without / + # or a leading $")
    return text
