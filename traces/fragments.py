"""Keeps track of how much of a line of prose has been read."""

import re
from collections.abc import Iterator

from quiesce.traces.signs import PROTOCOL

_SEPARATORS = " \t;|"
_LABEL = re.compile(r"[^;|]{1,300}:|(?:t\+\d+s ?)?(?:ws-\w+|[A-Z]\d?)?")
"""What may stand before a fragment: free text up to a colon, or the name of a Session or a Workspace."""


class Fragments:
    def __init__(self, text: str) -> None:
        self.text = text
        self._spans: list[tuple[int, int, bool]] = []

    def take(self, start: int, end: int, labelled: bool = False) -> None:
        self._spans.append((start, end, labelled))

    def find(self, pattern: re.Pattern[str], labelled: bool = False) -> list[re.Match[str]]:
        """The matches of a pattern, which now count as read."""
        found = list(pattern.finditer(self.text))
        self._spans += ((*match.span(), labelled) for match in found)
        return found

    def rest(self) -> Iterator[str]:
        """What is neither read, nor a separator, nor the label of something read."""
        reached = 0
        for start, end, labelled in (*sorted(self._spans), (len(self.text), len(self.text), False)):
            if gap := self.text[reached:start].strip(_SEPARATORS):
                if not (labelled and _LABEL.fullmatch(gap) and not PROTOCOL.search(gap)):
                    yield gap
            reached = max(reached, end)
