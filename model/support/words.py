"""Small pieces of English for messages."""


def plural(count: int, noun: str) -> str:
    """The count with its noun: `1 step`, `2 steps`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
