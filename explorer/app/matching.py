"""Finds the entries of a list that typed text means."""

import re
from collections.abc import Sequence

from textual.fuzzy import Matcher

_SCORED = 100  # loose matches; scoring takes time
_LONGEST_SCORED = 120


def best_matches(typed: str, texts: Sequence[str]) -> list[int]:
    """Indices: first of texts that hold every typed word, then of those that hold the letters in order."""
    words = typed.lower().split()
    letters = "".join(words)
    in_order = re.compile("".join(f"[^{each}]*+{each}" for each in map(re.escape, letters)))
    whole, loose = [], list[int]()
    for at, text in enumerate(map(str.lower, texts)):
        if all(word in text for word in words):
            name = text.rstrip("/").rpartition("/")[2]
            whole.append((name != letters, not name.startswith(letters), letters not in name, at))
        elif len(loose) < _SCORED and in_order.match(text):
            loose.append(at)
    matcher = Matcher(letters)
    loose.sort(key=lambda at: -matcher.match(texts[at][-_LONGEST_SCORED:]))
    return [at for *_, at in sorted(whole)] + loose
